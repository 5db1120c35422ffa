"""What a pupil reads, and what a teacher learns of her class.

Nothing is invented: it is from her rubric, from her comments, or is an error that has its place in the essay.
"""
