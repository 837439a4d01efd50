"""What only makes things faster, and the one gate to it."""
