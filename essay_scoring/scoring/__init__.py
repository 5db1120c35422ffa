"""Putting scorers to work on classes, files and folders of files."""
