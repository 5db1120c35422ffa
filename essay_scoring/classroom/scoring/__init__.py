"""Putting a scorer to work on a class, and writing what a teacher takes away."""
