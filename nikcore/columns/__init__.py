"""From a data frame to a matrix of floats that still tells its categories and empty cells apart."""
