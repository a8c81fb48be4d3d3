"""The weight rule of W*: a spectral iteration."""
