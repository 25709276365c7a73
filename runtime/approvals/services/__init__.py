"""Every change to requests, approval rules and channels."""
