"""Files, signals, processes and the environment."""
