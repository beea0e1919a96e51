"""The loop behind `train` and `run`, and what an operator needs around it."""
