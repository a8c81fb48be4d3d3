"""From a table's rows and labels to what the layers are fitted on."""
