"""Calls and tools over REST."""
