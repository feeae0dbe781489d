"""From a plan to running code."""
