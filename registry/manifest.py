"""The internal manifest. Every authoring format becomes one, and nothing past the parser knows which it was.

Bundles store it as JSON without its defaults, so a default here must never change.
"""

from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from typing import Any

from pydantic import BaseModel, ConfigDict

from foundation import jsontext
from runtime.sandbox.types import RUNTIME_VERSION, Kind

UI_FOLDER = "ui/"


class Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Approval(StrEnum):
    """What an action demands whatever its grant says."""

    CONFIRM = "confirm"
    INDEPENDENT = "independent"


class Runtime(Frozen):
    kind: Kind
    entry: str
    version: str = RUNTIME_VERSION


class Workflow(Frozen):
    """A durable action: the ids of its private actions, and JSON pointers into their results."""

    start: str
    poll: str
    finalize: str | None = None
    task_id: str
    state: str
    result: str | None = None
    receipt: str | None = None
    succeeded: tuple[str, ...]
    failed: tuple[str, ...] = ()
    interval_seconds: float = 5
    max_polls: int = 1000
    deadline_seconds: float = 3600


class Binding(Frozen):
    """An input that becomes command-line arguments: after `flag`, or by its place if there is none."""

    input: str
    flag: str | None = None


class Command(Frozen):
    """How an add-on's script is started."""

    arguments: tuple[str, ...] = ()
    """Fixed, and before the bound inputs."""
    bindings: tuple[Binding, ...] = ()
    environment: dict[str, str] = {}
    """An instance's environment is laid over this."""
    text_output: bool = False


class Action(Frozen):
    id: str
    title: str = ""
    description: str = ""
    input_schema: dict[str, Any]
    output_schema: dict[str, Any] | None = None
    runtime: Runtime | None = None
    """Built-in tools have none."""
    limits: dict[str, int] = {}
    """Fields of the sandbox's `Limits`."""
    read_only: bool = False
    private: bool = False
    owner_only: bool = False
    approval: Approval | None = None
    preview: str | None = None
    scope_fields: tuple[str, ...] = ()
    builtins: tuple[str, ...] = ()
    workflow: Workflow | None = None
    addon: str = ""
    """The add-on that it belongs to, if any. Its id then starts with that name and a dot."""
    command: Command | None = None


class DeclaredSecret(Frozen):
    name: str
    label: str = ""
    sealed: bool = False


class Manifest(Frozen):
    name: str
    title: str = ""
    description: str = ""
    version: str = ""
    hosts: tuple[str, ...] = ()
    hosts_from_secrets: bool = False
    """The hosts of URL-valued secrets may be reached too."""
    secrets: tuple[DeclaredSecret, ...] = ()
    actions: tuple[Action, ...]
    ui_assets: dict[str, str] = {}
    """The content type of each hosted file, by its path under `UI_FOLDER`."""
    private: bool = False
    """It is not meant for redistribution, so it needs no licence or provenance. This limits no caller."""
    license: str = ""
    provenance: dict[str, str] = {}

    @cached_property
    def _by_id(self) -> dict[str, Action]:
        return {action.id: action for action in self.actions}

    def action(self, action_id: str) -> Action | None:
        return self._by_id.get(action_id)

    def to_json(self) -> str:
        return jsontext.dumps(self.model_dump(exclude_defaults=True)).decode()

    @classmethod
    def from_json(cls, text: str) -> "Manifest":
        return cls.model_validate(jsontext.loads(text.encode()))


@dataclass(frozen=True)
class Content:
    """What a bundle holds."""

    manifest: Manifest
    files: dict[str, bytes]

    def ui_asset(self, path: str) -> tuple[bytes, str] | None:
        """A hosted file's bytes and content type."""
        content_type = self.manifest.ui_assets.get(path)
        return None if content_type is None else (self.files[UI_FOLDER + path], content_type)
