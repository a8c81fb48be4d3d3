"""The pipeline that trains, compares and serves the networks."""
