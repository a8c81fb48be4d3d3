"""How flows run: the server, history, checkpoints, runners and time limits."""
