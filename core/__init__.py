"""The engine: graphs, their rewrites, the backends and the runtime. It knows no file format."""
