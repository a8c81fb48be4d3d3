"""The report on a model and a table: how well it does, where it fails, what drives it, and what has changed."""
