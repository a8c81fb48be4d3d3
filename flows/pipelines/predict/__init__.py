"""Scoring a table with a model: as a command, and as a tracked flow."""
