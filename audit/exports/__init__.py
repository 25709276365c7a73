"""Exports: planning their ranges, writing their files, and delivering them on a schedule."""
