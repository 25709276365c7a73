"""Questions to people, and their decisions. It knows nothing of calls."""
