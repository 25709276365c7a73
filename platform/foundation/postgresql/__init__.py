"""Django's PostgreSQL backend, with a pool that copes with the server going away."""
