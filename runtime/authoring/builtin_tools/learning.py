"""The project's own docs and examples, for agents to read."""

from pathlib import Path
from typing import Any

from django.conf import settings

from foundation.errors import NotFound
from runtime.authoring import examples
from runtime.authoring.builtin_tools.defining import text, tool
from runtime.calls.builtins import Context


def _title(page: Path) -> str:
    return page.read_text(encoding="utf-8").partition("\n")[0].lstrip("# ")


@tool(
    "gateway_docs_get",
    "Read the docs",
    "Get one page of the manual as Markdown, or with no topic, the list of topics. Start with `management-tools` and "
    "`packages`. `package-storage` covers durable state and staged mutations.",
    {"topic": text("The page's name.")},
    read_only=True,
)
def docs_get(context: Context, arguments: dict[str, Any]) -> Any:
    pages = {page.stem: page for page in sorted((settings.RESOURCES_DIR / "docs").glob("*.md"))}
    if "topic" not in arguments:
        return {"topics": [{"topic": topic, "title": _title(page)} for topic, page in pages.items()]}
    topic = arguments["topic"].strip().lower().removesuffix(".md")
    if topic not in pages:
        raise NotFound(f"There is no such topic. These exist: {', '.join(pages)}.")
    return {"topic": topic, "title": _title(pages[topic]), "content": pages[topic].read_text(encoding="utf-8")}


@tool("gateway_examples_list", "List examples", "List the example packages.", {}, read_only=True)
def examples_list(context: Context, arguments: dict[str, Any]) -> Any:
    return {"examples": [examples.summary(name) for name in examples.names()]}


@tool(
    "gateway_examples_get",
    "Get an example",
    "Get an example package. Its `manifest`, `runtime`, `files` and `uiAssets` can be passed to "
    "gateway_capability_packages_create as they are.",
    {"id": text("From gateway_examples_list.")},
    required=["id"],
    read_only=True,
)
def examples_get(context: Context, arguments: dict[str, Any]) -> Any:
    return examples.summary(arguments["id"]) | examples.upload(arguments["id"])
