"""A mutation fuzzer for the parsers and the readers of input files. `python -m fuzz --help`, from tests/."""
