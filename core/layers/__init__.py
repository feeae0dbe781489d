"""Each layer once, a family to a file: its parameters and its shape and type inference."""

import lazy_loader

# __init__.pyi lists the names. Each is imported when it is first used, so that a cached model starts sooner.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
