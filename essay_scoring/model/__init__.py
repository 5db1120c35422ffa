"""All that is saved with a scorer. It imports no other part of the project, and its own files as `from .x import y`."""
