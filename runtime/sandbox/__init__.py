"""Runs authored code inside Wasm, with limits, guarded egress and redaction. It needs no Django."""
