"""The home folder, where one installation keeps its keys, data and credentials."""

import json
import os
from dataclasses import dataclass
from pathlib import Path

import platformdirs


@dataclass(frozen=True)
class Home:
    path: Path

    @classmethod
    def find(cls, given: str | os.PathLike[str] | None = None) -> "Home":
        chosen = given or os.environ.get("TOOLCRIB_HOME") or platformdirs.user_data_dir("toolcrib")
        return cls(Path(chosen).expanduser().resolve())

    @property
    def keys(self) -> Path:
        """Generated once. Without it, stored secrets can't be read."""
        return self.path / "keys.env"

    @property
    def services(self) -> Path:
        """Where the last `toolcrib up` found its database and broker, for other commands to use."""
        return self.path / "services.env"

    @property
    def credentials(self) -> Path:
        return self.path / "credentials.json"

    @property
    def restoring(self) -> Path:
        """Exists while a restore is unfinished."""
        return self.path / "restoring"

    @property
    def postgres(self) -> Path:
        return self.path / "postgres"

    @property
    def valkey(self) -> Path:
        return self.path / "valkey"

    @property
    def logs(self) -> Path:
        return self.path / "logs"

    def read_credentials(self) -> dict[str, str]:
        return dict(json.loads(self.credentials.read_text(encoding="utf-8-sig"))) if self.credentials.exists() else {}

    def write_credentials(self, values: dict[str, str]) -> None:
        self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
        write_private(self.credentials, json.dumps(values, indent=2) + "\n")


def write_private(path: Path, text: str) -> None:
    """Replace a file in one durable step. Only its owner can ever read it."""
    draft = path.with_name(f".{path.name}.new")
    with os.fdopen(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "w", encoding="utf-8") as file:
        file.write(text)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)
