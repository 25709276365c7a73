"""The settings that compiled code depends on."""

import wasmtime

WASM_STACK = 2 * 2**20
RESERVATION = 2**32
GUARD = 2**25
"""Compiled code does no bounds checks. It relies on this much address space, and a guard after it, being unmapped."""


def configuration() -> wasmtime.Config:
    config = wasmtime.Config()
    config.epoch_interruption = True
    config.max_wasm_stack = WASM_STACK
    config.memory_reservation = RESERVATION
    config.memory_guard_size = GUARD
    config.memory_may_move = False
    config.memory_init_cow = False  # wasmtime can't map into memory that it didn't create
    config.wasm_threads = config.wasm_memory64 = config.wasm_multi_memory = False
    config.gc_support = config.wasm_gc = config.wasm_exceptions = False
    return config
