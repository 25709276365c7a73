"""Signing in to the browser pages, with django-allauth."""
