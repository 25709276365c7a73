"""Grants, definitions, plans and permissions over REST."""
