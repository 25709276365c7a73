"""Durable actions: started once, then polled until they end."""
