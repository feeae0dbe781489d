"""armnn-convert --quantize: its options, its samples, and the report of what was lost."""
