"""The three commands, one module each. They use the public interface and `data` alone, and are all that prints.

A plain run is timed as a whole, so a module that only an option needs is imported where that option is handled.
"""

import gc

# With Python's own threshold, a fifth of a short run goes to searching newly imported modules for garbage.
gc.set_threshold(100_000, 2, 2)
