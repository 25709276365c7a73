"""Approvals, inputs, rules and channels over REST."""
