"""The systems of the paper's Table 8."""
