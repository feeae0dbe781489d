"""Loads an Image into this process: the cache, the threads, and working memory for each caller."""
