"""Packages, their published versions, and the tools that they become."""
