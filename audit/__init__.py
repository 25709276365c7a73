"""The append-only log. It knows no other app."""
