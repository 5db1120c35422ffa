"""The routes for programs, and what they are made of."""
