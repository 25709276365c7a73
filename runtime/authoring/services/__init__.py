"""Changes to the registry that reach into calls and grants."""
