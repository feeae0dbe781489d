"""Writes OpenCL C."""
