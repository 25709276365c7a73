"""The pages that span apps, and the frame around every page."""
