"""A job over its life: what it starts from, and its upgrades, state, status and exports."""
