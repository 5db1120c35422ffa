"""A school's database: its people, classes and assignments, and the history of every mark."""
