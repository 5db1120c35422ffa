"""How well scorers agree with markers, and what raises that."""
