"""What is saved beside the model: how a text is read, and what is said of it.

These files are copied into each scorer, so they import only torch, transformers, numpy and each other. Saved scorers
depend on their rules and constants: a change that moves a mark needs a new `FORMAT_VERSION`.
"""
