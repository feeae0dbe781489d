"""Places layers on backends, cuts the graph into partitions, and runs them."""
