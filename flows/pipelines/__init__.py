"""What runs: the stages, and the flows that are made of them."""
