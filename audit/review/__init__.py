"""The compliance review: search, stories, reports and the access review, all built from events."""
