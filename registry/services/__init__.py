"""Every change to the registry."""
