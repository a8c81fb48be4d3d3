"""Pictures: in folders, named by the cells of a table, or sent as bytes."""
