"""The management tools, with which an agent authors packages."""

from runtime.authoring.builtin_tools import learning, packages
from runtime.authoring.builtin_tools.defining import MANAGEMENT_TOOLS

__all__ = ["MANAGEMENT_TOOLS", "learning", "packages"]
