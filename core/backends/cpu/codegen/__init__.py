"""The language that kernels are written in, and all that differs from one CPU to another."""
