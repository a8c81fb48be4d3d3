"""Pretrained encoders: finding and pinning one, running it, and keeping what it gave."""
