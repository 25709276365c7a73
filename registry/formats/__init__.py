"""One parser for each authoring format."""
