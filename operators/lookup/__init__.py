"""The optional middle stage, which gives a label that has only an id its event's key."""
