"""What a model file keeps of a network."""
