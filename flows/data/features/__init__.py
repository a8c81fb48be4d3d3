"""From typed columns to a matrix."""
