"""Outbound HTTP for guests."""
