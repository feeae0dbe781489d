"""--report: one self-contained HTML page with the graph and a table of its layers."""
