"""The deployable whole: settings, URLs, servers and the command line."""
