"""The report on a scorer, and its plots."""
