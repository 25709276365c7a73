"""The `wasm` runtime: WASI command modules."""
