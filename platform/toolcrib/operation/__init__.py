"""What an operator does to a deployment: watch it, examine it, back it up and restore it."""
