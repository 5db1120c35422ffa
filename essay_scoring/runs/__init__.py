"""The researcher's side: experiments, their folders, cross-validation and comparisons."""
