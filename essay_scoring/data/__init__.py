"""From users' files to checked essays, marks and splits."""
