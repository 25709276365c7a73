"""What the registry knows of built-in tools: their descriptions. `runtime.calls.builtins` defines them."""

from collections.abc import Mapping

from registry.manifest import Action

_actions: dict[str, Action] = {}


def declare(action: Action) -> None:
    _actions[action.id] = action


def declared() -> Mapping[str, Action]:
    return _actions


def read_only() -> list[str]:
    return sorted(name for name, action in _actions.items() if action.read_only)
