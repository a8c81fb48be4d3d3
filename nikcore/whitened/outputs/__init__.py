"""From the layers' held-out scores to the network's answers: the blend, probabilities and intervals."""
