"""Ridge regression with exact leave-one-out outputs.

`fit.fit_ridges` is the way in. It uses `exact` where that is affordable, and `subspace` for more essays. `few_marks`
adds a prior for a handful of marks, and `by_prompt` holds out whole prompts.
"""
