"""The one training loop, and the weight rules that run on it."""
