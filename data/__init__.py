"""From pictures, sounds and files to a model's inputs, and from its outputs to classes, boxes and masks.

The names in `__all__` are public. The package uses the public interface of `armnn` alone, and never prints.
"""

import lazy_loader

# __init__.pyi lists the names. Each is imported when it is first used, so that a cached model starts sooner.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
