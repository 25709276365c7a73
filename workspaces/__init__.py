"""Tenants and who acts in them: people, roles, agents, sessions and tokens."""
