"""The `python` runtime, on CPython."""
