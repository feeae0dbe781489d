"""The three commands, one module each. They use the public interface and `data` alone, and are all that prints.

A plain run is timed as a whole, so a module that only an option needs is imported where that option is handled.
"""
