"""What a backend is, and the backends themselves. Nothing heavy is imported until one is asked for."""
