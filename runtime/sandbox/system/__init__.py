"""The operating system that a guest sees. It lives in memory, and touches nothing of the host's."""
