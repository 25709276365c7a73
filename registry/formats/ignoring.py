"""What sits in an author's folder without being part of the package."""

_NAMES = {"node_modules", "__pycache__", "__MACOSX", "venv", "Thumbs.db", "desktop.ini"}
_LOCK_FILES = {"package-lock.json", "yarn.lock", "pnpm-lock.yaml"}


def always_ignored(path: str) -> bool:
    """Hidden files are where people keep credentials: `.env`, `.npmrc`, `.git`."""
    return any(
        part.startswith(".") or part.endswith("~") or part in _NAMES or part in _LOCK_FILES for part in path.split("/")
    )
