"""Tables in: readers, column types, named sets, folds and preprocessing."""
