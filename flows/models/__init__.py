"""Models out: the model file and prediction."""
