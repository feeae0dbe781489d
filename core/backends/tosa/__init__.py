"""TosaRef: layers lowered to TOSA operators, and run by the official reference model."""
