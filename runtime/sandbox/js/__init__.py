"""The `javascript`, `module` and `node` runtimes, on QuickJS."""
