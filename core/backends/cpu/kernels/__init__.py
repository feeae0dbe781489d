"""Loop nests. A kernel is a frozen description that can emit itself, so equal kernels are compiled once."""
