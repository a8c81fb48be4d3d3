"""Flows that test the papers' claims."""
