"""Runs inside the CPython guest, as the package `_toolcrib`. The host never imports it."""
