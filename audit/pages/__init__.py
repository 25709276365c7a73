"""The pages of the compliance review."""
