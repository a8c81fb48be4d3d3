"""Training a model, and registering it."""
