"""Offline verification of exports and receipts. It needs no Django."""
