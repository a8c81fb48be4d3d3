"""How a table's rows depend on each other: copies, groups and time order."""
