"""Steps of a package's life that span apps, and the built-in tools."""
