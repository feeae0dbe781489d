"""From files as people have them to the arrays that a model takes. Each kind of file is a `Source`."""
