"""Every change to workspaces, members, agents and tokens."""
