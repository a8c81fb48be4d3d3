"""The whitened network: kernel ridge layers with a learned metric."""
