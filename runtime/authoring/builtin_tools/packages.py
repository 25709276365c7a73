"""The management tools that work on packages. Each needs the caller's grant and the responsible person's permission."""

from typing import Any

from foundation import jsontext
from foundation.errors import Conflict, Invalid
from registry import bundles, selectors
from registry.formats import uploads
from registry.formats.problems import InvalidPackage
from registry.manifest import Approval, Manifest
from registry.models import Bundle, Instance, Package, Scope
from registry.services import publishing, secrets
from runtime.approvals.models import Decision, RequestStatus, Verdict
from runtime.authoring import drafting, trying
from runtime.authoring.builtin_tools.defining import text, tool
from runtime.authoring.services import withdrawal
from runtime.calls.arguments import check_and_keep
from runtime.calls.builtins import Context
from runtime.calls.executors import Terms
from workspaces.actors import Actor
from workspaces.callers import Caller
from workspaces.models import Permission, User
from workspaces.permissions import require

PREFIX = "gateway_capability_packages_"
MAX_LISTED = 200

Arguments = dict[str, Any]

_PACKAGE = {"packageId": text("The package's id.")}
_UPLOAD = uploads.SCHEMA["properties"]


def _package(context: Context, name: str) -> Package:
    return selectors.package(context.actor.person, context.workspace.id, name)


def _permitted_draft(caller: Caller, arguments: Arguments, permission: Permission) -> Bundle:
    """At admission, so that nobody is asked about a call that can't succeed."""
    person = User.objects.get(pk=caller.person_id)
    package = selectors.package(person, caller.workspace_id, arguments["packageId"])
    require(Actor(caller.ref, person), permission, package)
    return selectors.draft_of(package)


def _freezing(bundle: Bundle, **terms: Any) -> Terms:
    return Terms(**{"bundle_id": bundle.id, "version": bundle.version, "digest": bundle.digest, **terms})


def _frozen(context: Context) -> Bundle:
    assert context.work.bundle_id is not None
    return Bundle.objects.defer("manifest").get(pk=context.work.bundle_id)


def _approvers(context: Context) -> list[User]:
    approving = Decision.objects.filter(
        request__about=context.work.call_id, request__status=RequestStatus.APPROVED, verdict=Verdict.APPROVE
    )
    return [decision.person for decision in approving.select_related("person")]


def _need_approval(context: Context, what: str) -> None:
    if not _approvers(context):
        raise Conflict(f"Someone else has just set {what}, so this call needs an approval. Make it again.")


def _offer(manifest: Manifest) -> Arguments:
    return {
        "actions": [action.id for action in manifest.actions],
        "hosts": manifest.hosts,
        "secrets": [secret.name for secret in manifest.secrets],
    }


def _draft(package: Package) -> Arguments:
    draft = selectors.draft_of(package)
    head = {"packageId": package.name, "kind": package.kind, "digest": draft.digest}
    return head | _offer(bundles.manifest_of(draft.id))


def _listed(instance: Instance) -> Arguments:
    package = instance.package
    return {
        "packageId": package.name,
        "kind": package.kind,
        "scope": package.scope,
        "digest": selectors.draft_of(package).digest,
        "version": instance.bundle.version if instance.bundle else None,
        "disabled": package.disabled_at is not None,
    }


@tool(
    PREFIX + "validate",
    "Validate a package",
    "Check a package without storing it. The result has `valid`, and every problem with its file and line.",
    _UPLOAD,
    read_only=True,
)
def validate(context: Context, arguments: Arguments) -> Any:
    try:
        valid = drafting.validate(context.workspace, arguments, actor=context.actor)
    except InvalidPackage as invalid:
        return {"valid": False, "problems": invalid.extra["problems"]}
    head = {"packageId": valid.content.manifest.name, "kind": valid.kind, "digest": valid.digest}
    return {"valid": True, "problems": []} | head | _offer(valid.content.manifest)


@tool(
    PREFIX + "create",
    "Create a package",
    "Store a new package as a draft. Nobody can call it until it is published and granted.",
    _UPLOAD | {"scope": {"enum": Scope.values, "description": "Who may see it. By default, the whole workspace."}},
)
def create(context: Context, arguments: Arguments) -> Any:
    return _draft(drafting.create(context.workspace, arguments, actor=context.actor))


@tool(
    PREFIX + "update",
    "Update a draft",
    "Replace a package's whole draft: send every file. Published versions stay as they are.",
    {"packageId": text("By default, the manifest's."), **_UPLOAD, "replaces": text("The digest that you edited.")},
)
def update(context: Context, arguments: Arguments) -> Any:
    name = arguments.get("packageId")
    name = name or drafting.validate(context.workspace, arguments, actor=context.actor).content.manifest.name
    package = _package(context, name)
    drafting.update(package, arguments, actor=context.actor)
    return _draft(package)


@tool(
    PREFIX + "list",
    "List packages",
    "List the workspace's packages by id, each with its draft's digest and the version in use.",
    {"after": text("The `next` of the page before.")},
    read_only=True,
)
def list_packages(context: Context, arguments: Arguments) -> Any:
    defaults = selectors.default_instances(context.actor.person).filter(workspace=context.workspace)
    later = defaults.filter(name__gt=arguments.get("after", "")).order_by("name")
    page = list(later.select_related("package__draft", "bundle")[: MAX_LISTED + 1])
    following = page[MAX_LISTED - 1].name if len(page) > MAX_LISTED else None
    return {"packages": [_listed(instance) for instance in page[:MAX_LISTED]], "next": following}


@tool(
    PREFIX + "get",
    "Get a package",
    "Get a package's source, its versions, and which secrets have values. The values are never shown.",
    _PACKAGE | {"version": text("A published version. By default, the draft.")},
    required=["packageId"],
    read_only=True,
)
def get(context: Context, arguments: Arguments) -> Any:
    package = _package(context, arguments["packageId"])
    instance = selectors.default_instance(package)
    bundle = selectors.version(package, arguments["version"]) if "version" in arguments else selectors.draft_of(package)
    versions = [
        {"version": each.version, "digest": each.digest, "revoked": each.revoked_at is not None}
        for each in selectors.published(package)[:MAX_LISTED]
    ]
    states = [
        {"name": state.name, "set": state.set_at is not None, "unconfirmedHosts": state.unconfirmed_hosts}
        for state in selectors.secret_states(instance)
    ]
    more = {"digest": bundle.digest, "versions": versions, "secrets": states}
    return _listed(instance) | more | uploads.of_content(bundles.content_of(bundle))


def _replaces_anothers(package: Package, name: str, subject: str) -> bool:
    return selectors.default_instance(package).secrets.filter(name=name).exclude(set_as=subject).exists()


def _secret_terms(caller: Caller, arguments: Arguments) -> Terms:
    draft = _permitted_draft(caller, arguments, Permission.MANAGE_SECRETS)
    return Terms(ask=_replaces_anothers(draft.package, arguments["secretName"], caller.ref))


@tool(
    PREFIX + "set_secret",
    "Set a secret",
    "Give a declared secret its value, which can never be read back. Replacing someone else's waits for approval.",
    _PACKAGE | {"secretName": text("As the manifest declares it."), "value": {"type": "string", "writeOnly": True}},
    required=["packageId", "secretName", "value"],
    terms=_secret_terms,
)
def set_secret(context: Context, arguments: Arguments) -> Any:
    package, name = _package(context, arguments["packageId"]), arguments["secretName"]
    if _replaces_anothers(package, name, context.actor.ref):
        _need_approval(context, name)
    secret = secrets.set_secret(selectors.default_instance(package), name, arguments["value"], actor=context.actor)
    return {"packageId": package.name, "secretName": name, "set": True, "hosts": secret.hosts}


def _params(arguments: Arguments) -> Arguments:
    return {**arguments.get("params", {}), **arguments.get("writeOnlyParams", {})}


def _test_terms(caller: Caller, arguments: Arguments) -> Terms:
    draft = _permitted_draft(caller, arguments, Permission.EDIT_PACKAGE)
    kept = check_and_keep(_params(arguments), trying.draft_tool(draft, arguments["action"]).input_schema)
    masked, given = jsontext.loads(kept.recorded), arguments.get("params", {})
    if exposed := [name for name, value in given.items() if masked[name] != value]:
        message = f"params: Pass {', '.join(exposed)} in writeOnlyParams, so that no write-only value is logged."
        raise Invalid(message, code="invalid_arguments")
    return _freezing(draft, ask=bool(trying.secrets_of_others(draft, caller.ref)))


@tool(
    PREFIX + "test",
    "Test a draft",
    "Run one action of the draft for real, in the sandbox, and return its result. If the draft declares a secret that "
    "someone else set, this waits for approval.",
    {
        **_PACKAGE,
        "action": text("The action's id."),
        "params": {"type": "object", "description": "The action's arguments."},
        "writeOnlyParams": {"type": "object", "description": "Those that must not be logged.", "writeOnly": True},
    },
    required=["packageId", "action"],
    terms=_test_terms,
)
def test(context: Context, arguments: Arguments) -> Any:
    bundle = _frozen(context)
    require(context.actor, Permission.EDIT_PACKAGE, bundle.package)
    draft_tool = trying.draft_tool(bundle, arguments["action"])

    def may_use_secrets() -> None:
        if foreign := trying.secrets_of_others(bundle, context.actor.ref):
            _need_approval(context, foreign[0].name)

    return trying.run(context.work, draft_tool, _params(arguments), context.work.arguments.hidden, may_use_secrets)


def _publish_terms(caller: Caller, arguments: Arguments) -> Terms:
    draft = _permitted_draft(caller, arguments, Permission.PUBLISH_PACKAGE)
    independent = draft.workspace.independent_publishing and draft.created_by_id == caller.person_id
    return _freezing(draft, version=publishing.version_for(draft), ask=True, independent=independent)


@tool(
    PREFIX + "publish",
    "Publish a package",
    "Propose the draft, as it is now, for publication. A person reviews every file and permission. The first version "
    "creates the package's tools; for a later one to be used, a person upgrades to it.",
    _PACKAGE,
    required=["packageId"],
    terms=_publish_terms,
    approval=Approval.CONFIRM,
)
def publish(context: Context, arguments: Arguments) -> Any:
    bundle = _frozen(context)
    done = publishing.publish(bundle.package, actor=context.actor, frozen=bundle, approvers=_approvers(context))
    head = {"packageId": bundle.package.name, "version": done.version, "digest": done.digest}
    return head | {"tools": done.tools, "versionInUse": done.in_use}


def _removal_terms(caller: Caller, arguments: Arguments) -> Terms:
    """Freezing binds the approval to this package, and not to a later one of the same name."""
    return _freezing(_permitted_draft(caller, arguments, Permission.PUBLISH_PACKAGE), ask=True)


@tool(
    PREFIX + "disable",
    "Disable a package",
    "Switch off a package's tools and end their open calls, after approval. A person can enable it again.",
    _PACKAGE,
    required=["packageId"],
    terms=_removal_terms,
    approval=Approval.CONFIRM,
)
def disable(context: Context, arguments: Arguments) -> Any:
    package = _frozen(context).package
    return {"packageId": package.name, "disabled": True, "endedCalls": withdrawal.disable(package, actor=context.actor)}


@tool(
    PREFIX + "delete",
    "Delete a package",
    "Delete a package with its tools, grants and secrets, after approval. This can't be undone.",
    _PACKAGE,
    required=["packageId"],
    terms=_removal_terms,
    approval=Approval.CONFIRM,
)
def delete(context: Context, arguments: Arguments) -> Any:
    package = _frozen(context).package
    withdrawal.delete_package(package, actor=context.actor)
    return {"packageId": package.name, "deleted": True}
