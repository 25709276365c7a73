"""Workspaces, members, agents and tokens over REST."""
