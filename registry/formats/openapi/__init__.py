"""Turning an OpenAPI 3.0 or 3.1 description into a package folder."""
