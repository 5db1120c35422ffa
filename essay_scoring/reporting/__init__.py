"""The report, its plots, and tables of figures."""
