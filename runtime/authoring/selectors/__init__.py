"""Reads that span the registry, grants and calls."""
