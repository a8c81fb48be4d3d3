"""Metrics, splitters, significance and promotion, as plain functions."""
