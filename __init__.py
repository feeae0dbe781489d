"""Checks, converts and runs neural networks. The names in `__all__` are the whole public interface."""

import lazy_loader

# __init__.pyi lists the names. Each is imported when it is first used, so that a cached model starts sooner.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
