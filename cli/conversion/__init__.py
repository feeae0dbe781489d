"""The proof of a converted model, and the drawing of one."""
