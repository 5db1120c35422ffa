"""The teacher's side: pupils, submissions, marks, checks and the sheets that she takes away. It needs no torch."""
