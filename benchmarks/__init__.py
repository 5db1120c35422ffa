"""Measurements. Run each from the project root, as in `python -m benchmarks.speed.memory`."""
