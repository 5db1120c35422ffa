"""From a recipe and marked essays to a scorer."""
