"""Drives wasmtime: compiled code, fresh instances and their memory."""
