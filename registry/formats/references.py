"""What an action may say about other actions and about its own arguments, in whichever format."""

from collections.abc import Iterator, Mapping

from registry.formats.documents import Document, Place
from registry.formats.sections import spelling, suggestion
from registry.manifest import Action, Approval

_STRENGTH = {None: 0, Approval.CONFIRM: 1, Approval.INDEPENDENT: 2}

Fault = tuple[tuple[str, ...], str]


def check(document: Document, placed: list[tuple[Place, Action]], builtins: Mapping[str, Action] | None) -> None:
    """`builtins` is None where they are not known, which is anywhere but on a server."""
    actions: dict[str, Action] = {}
    for place, action in placed:
        if actions.setdefault(action.id, action) is not action:
            document.report(place, f'the action "{action.id}" is declared twice')
    for place, action in placed:
        faults = [*_preview(action, actions), *_workflow(action, actions), *_scope(action), *_calls(action, builtins)]
        for names, message in faults:
            at = place
            for name in names:
                at = (*at, spelling(document, at, name))
            document.report(at, message)


def _absent(name: str, actions: Mapping[str, Action]) -> str:
    return f'there is no action "{name}"{suggestion(name, list(actions)[:100])}'


def _preview(action: Action, actions: Mapping[str, Action]) -> Iterator[Fault]:
    if action.preview is None:
        return
    if (preview := actions.get(action.preview)) is None:
        yield ("preview",), _absent(action.preview, actions)
    elif preview is action or not preview.read_only:
        yield ("preview",), "a preview runs before anyone approves, so it must be another, read-only action"
    elif preview.workflow or preview.approval or preview.owner_only > action.owner_only:
        yield ("preview",), f'"{preview.id}" is a workflow, needs approval or is for owners only, so it is no preview'


def _workflow(action: Action, actions: Mapping[str, Action]) -> Iterator[Fault]:
    if (workflow := action.workflow) is None:
        return
    if action.private:
        yield ("workflow",), "a workflow can't be private: only its steps are"
    for role in ("start", "poll", "finalize"):
        if (name := getattr(workflow, role)) is None:
            continue
        if (step := actions.get(name)) is None:
            yield ("workflow", role), _absent(name, actions)
        elif step.workflow:
            yield ("workflow", role), f'"{name}" is a workflow itself'
        elif not step.private:
            yield ("workflow", role), f'"{name}" must be private, or callers could run it outside the workflow'
        elif _STRENGTH[step.approval] > _STRENGTH[action.approval] or step.owner_only > action.owner_only:
            yield ("workflow", role), f'"{name}" is gated more strictly than the workflow: put the gate on the workflow'
    if workflow.start in (workflow.poll, workflow.finalize):
        yield ("workflow", "start"), "start runs only once, so it can't also be the poll or finalize step"
    if both := sorted(set(workflow.succeeded) & set(workflow.failed)):
        yield ("workflow", "failed"), f'the state "{both[0]}" is also listed under succeeded'
    if workflow.interval_seconds > workflow.deadline_seconds:
        yield (
            ("workflow", "deadline_seconds"),
            f"the deadline passes before the first poll, which comes after {workflow.interval_seconds:g} seconds",
        )


def _scope(action: Action) -> Iterator[Fault]:
    properties = action.input_schema.get("properties", {})
    if any(key in action.input_schema for key in ("$ref", "allOf", "anyOf", "oneOf")) or not isinstance(
        properties, dict
    ):
        return
    for name in action.scope_fields:
        if name not in properties:
            yield ("scope_fields",), f'"{name}" is not a top-level property of the action\'s input'


def _calls(action: Action, builtins: Mapping[str, Action] | None) -> Iterator[Fault]:
    if builtins is None:
        return
    for name in action.builtins:
        if name not in builtins:
            yield ("builtins",), f'there is no built-in tool "{name}"{suggestion(name, list(builtins))}'
        elif not builtins[name].read_only:
            yield ("builtins",), f'"{name}" changes things, and a tool may call only read-only built-in tools'
