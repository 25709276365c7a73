"""Small pieces that every app shares. It imports no other part."""
