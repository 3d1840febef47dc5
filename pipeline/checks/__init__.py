"""What `smoclust check` tries, and `run` and `deploy` before they start."""
