"""What the teacher's side is worth, on real essays: markers, earlier assignments, copying and feedback."""
