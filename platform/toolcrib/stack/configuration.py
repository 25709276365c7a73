"""A home folder's generated keys, and the addresses of its database and broker."""

import base64
import hashlib
import os
import re
import secrets
import stat
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

from foundation import envfiles
from foundation.errors import Refusal
from toolcrib.home import Home, write_private

ADMINISTRATOR, OWNER, APPLICATION = "postgres", "toolcrib_owner", "toolcrib"
DATABASE = "toolcrib"


def random_key(name: str) -> str:
    size = 48 if name == "TOOLCRIB_SECRET_KEY" else 32  # Django asks for 50 characters.
    return base64.urlsafe_b64encode(secrets.token_bytes(size)).decode()


def _password_name(role: str) -> str:
    return f"PASSWORD_OF_{role.upper()}"


KEYS = ["TOOLCRIB_SECRET_KEY", "TOOLCRIB_ENCRYPTION_KEYS", "TOOLCRIB_SIGNING_KEYS", "TOOLCRIB_METRICS_TOKEN"]
"""What every machine of a deployment shares."""
_GENERATED = [*KEYS, *map(_password_name, (ADMINISTRATOR, OWNER, APPLICATION))]


@dataclass(frozen=True)
class Layout:
    """One home folder, ready to use."""

    home: Home
    keys: dict[str, str]
    short: Home
    """The same folder by a path that is short and plain enough for a socket's address."""

    def password(self, role: str) -> str:
        return self.keys[_password_name(role)]

    def database_url(self, role: str, database: str = DATABASE) -> str:
        return f"postgres://{role}:{quote(self.password(role))}@/{database}?host={self.short.postgres}&port=5432"

    @property
    def valkey_socket(self) -> Path:
        return self.short.valkey / "socket"

    def save_services(self, port: int, **urls: str) -> None:
        """The private servers' addresses, except where `urls` names others."""
        values = {
            "TOOLCRIB_PUBLIC_URL": f"http://127.0.0.1:{port}",
            "DATABASE_URL": self.database_url(APPLICATION),
            "MIGRATION_DATABASE_URL": self.database_url(OWNER),
            "REDIS_URL": f"unix://{self.valkey_socket}",
        }
        write_values(self.home.services, values | urls)


def write_values(path: Path, values: dict[str, str]) -> None:
    write_private(path, envfiles.as_lines(values))


def lay_out(home: Home) -> Layout:
    if not home.keys.exists() and (home.postgres / "data").exists():
        raise Refusal(f"{home.keys} is missing, and the database can't be opened without it. Restore it from a backup.")
    for folder in (home.path, home.postgres, home.valkey, home.logs):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if folder != home.path:  # The home itself may be a folder that its owner made for other things too.
            folder.chmod(0o700)
    keys = envfiles.read(home.keys)
    if missing := [name for name in _GENERATED if name not in keys]:
        if (home.postgres / "data").exists() and (lost := [name for name in missing if name != KEYS[-1]]):
            raise Refusal(f"{home.keys} lacks {', '.join(lost)}. Restore it from a backup.")
        keys |= {name: random_key(name) for name in missing}
        write_values(home.keys, keys)
    return Layout(home, keys, Home(_short_path(home.path)))


def _short_path(path: Path) -> Path:
    if re.fullmatch(r"[A-Za-z0-9_./-]{1,72}", str(path)):
        return path
    links = Path(f"/tmp/toolcrib-{os.geteuid()}")
    links.mkdir(mode=0o700, exist_ok=True)
    status = links.lstat()
    if status.st_uid != os.geteuid() or status.st_mode != stat.S_IFDIR | 0o700:
        raise Refusal(f"{links} is not a private folder of yours. Remove it, or choose a home with a shorter path.")
    link = links / hashlib.sha256(bytes(path)).hexdigest()[:16]
    if not link.is_symlink():
        link.symlink_to(path)
    return link
