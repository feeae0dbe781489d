"""The check of a converted model, and the drawing of one."""
