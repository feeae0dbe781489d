"""From launches to an Image: the schedule, the arena, the weights' block, the tables and the code."""
