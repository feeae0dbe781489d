"""Which backend runs which layer, as armnn-check says it."""
