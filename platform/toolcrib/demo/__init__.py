"""`toolcrib demo`: the main job, told on a real stack."""
