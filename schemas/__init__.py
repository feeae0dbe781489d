"""The wire format of .armnn files: its schema, and one reader and one writer that follow it."""
