"""What a training found, as values and as the files that hold them."""
