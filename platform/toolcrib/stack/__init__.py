"""Everything that `toolcrib up` runs on one machine."""
