"""A person's test of a draft, from their request to a worker's outcome."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from typing import Any
from uuid import UUID

from celery import shared_task
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from audit.catalogue import registry as events
from foundation import jsontext, messages
from foundation.database import borrowed, persistently
from foundation.encryption import decrypt, encrypt
from foundation.errors import DatabaseDown, NotPermitted, Overloaded, Refusal
from registry import selectors
from registry.models import Bundle, Package
from registry.services.rules import authorize_package
from runtime.authoring import trying
from runtime.authoring.models import DraftTest
from runtime.calls import arguments as kept_arguments
from runtime.calls import finishing
from runtime.calls.executors import Work
from runtime.calls.finishing import Ending
from runtime.calls.states import Status
from runtime.sandbox.types import ErrorCode
from workspaces import revisions
from workspaces.actors import SYSTEM, Actor, record
from workspaces.models import Permission, User
from workspaces.permissions import can, memberships

MAX_OPEN = 8
PATIENCE = timedelta(seconds=30)
_CHECK_EVERY = 0.25


def _check_secrets(bundle: Bundle, person: User) -> None:
    """Someone who manages the secrets confirms their use by testing in person, unless one person is not enough."""
    foreign = trying.secrets_of_others(bundle, person.ref)
    workspace = bundle.workspace
    if workspace.independent_approval or workspace.independent_publishing:
        refused = [secret.name for secret in foreign if secret.set_by_id != person.id]
        remedy = "this workspace wants a second person for that"
    else:
        refused = [] if can(person, Permission.MANAGE_SECRETS, bundle.package) else [secret.name for secret in foreign]
        remedy = "that takes the permission to manage secrets"
    if refused:
        raise NotPermitted(
            f"The draft would use {', '.join(refused)}, which someone else set, and {remedy}. "
            "The tool gateway_capability_packages_test asks for an approval instead."
        )


@transaction.atomic
def request_test(package: Package, action: str, arguments: Any, *, actor: Actor) -> DraftTest:
    """It freezes the draft as it is now."""
    person = authorize_package(actor, Permission.EDIT_PACKAGE, package)
    bundle = selectors.draft_of(package)
    kept = kept_arguments.check_and_keep(arguments, trying.draft_tool(bundle, action).input_schema)
    _check_secrets(bundle, person)
    if DraftTest.objects.filter(workspace=package.workspace, due_at__isnull=False).count() >= MAX_OPEN:
        raise Overloaded(f"This workspace is already running {MAX_OPEN} tests.", retry_after=2)
    test = DraftTest.objects.create(
        workspace=package.workspace,
        bundle=bundle,
        action=action,
        person=person,
        arguments=encrypt(jsontext.dumps([arguments, kept_arguments.reopen("", kept.encrypted).hidden])),
        due_at=timezone.now() + PATIENCE,
    )
    data = {"test": test.id, "package": package.id, "name": package.name, "digest": bundle.digest, "action": action}
    record(package.workspace, events.TEST_REQUESTED, actor=actor, data=data, content=kept.recorded)
    transaction.on_commit(lambda: messages.send(run_test.name, [test.id]))
    return test


@borrowed()
@transaction.atomic
def _end(test_id: UUID, status: str, ending: Ending) -> None:
    """Unless it has moved on from `status`."""
    test = DraftTest.objects.select_for_update().filter(pk=test_id, status=status).first()
    if test is None:
        return
    data, details = finishing.activity(ending.outcome)
    failure = ending.outcome.failure
    data |= {"test": test.id, "digest": test.bundle.digest, "status": ending.status, "error": failure and failure.code}
    test.outcome_event_id = record(
        test.workspace,
        events.TEST_FINISHED,
        actor=SYSTEM,
        person=test.person_id,
        data=data,
        details=details,
        content=ending.content(),
    )
    test.status, test.due_at, test.arguments = ending.status, None, ""
    test.save()


@borrowed()
@transaction.atomic
def _claim(test_id: UUID) -> Work | None:
    """Permission is checked again. Nothing leads back to `queued`, so a test runs at most once."""
    revisions.lock(DraftTest.objects.values_list("workspace", flat=True).get(pk=test_id))
    test = DraftTest.objects.select_for_update().filter(pk=test_id, status=Status.QUEUED).first()
    if test is None:
        return None
    try:
        authorize_package(Actor.of(test.person), Permission.EDIT_PACKAGE, test.bundle.package)
        tool = trying.draft_tool(test.bundle, test.action)
    except Refusal as refusal:
        _end(test.id, Status.QUEUED, Ending.failure(Status.FAILED, "revoked", refusal.message))
        return None
    arguments, hidden = jsontext.loads(decrypt(test.arguments))
    test.status, test.arguments, test.due_at = Status.RUNNING, "", timezone.now() + PATIENCE
    test.save()
    return Work(
        call_id=str(test.id),
        workspace_id=test.workspace_id,
        workspace_slug=test.workspace.slug,
        revision=revisions.current(test.workspace_id),
        subject_id=memberships(test.person).get(workspace=test.workspace).id,
        person_id=test.person_id,
        tool=tool,
        bundle_id=test.bundle_id,
        arguments=kept_arguments.Opened(jsontext.dumps(arguments), tuple(hidden)),
        stop=threading.Event(),
    )


@contextmanager
def _held(test_id: UUID, stop: threading.Event) -> Iterator[None]:
    """Keep the test from being given up, and stop it once it is withdrawn."""
    done = threading.Event()

    def watch() -> None:
        running = DraftTest.objects.filter(pk=test_id, status=Status.RUNNING, withdrawn=False)
        while not done.wait(_CHECK_EVERY):
            with suppress(DatabaseDown), borrowed():
                if not running.update(due_at=timezone.now() + PATIENCE):
                    stop.set()

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield
    finally:
        done.set()


@shared_task(name="authoring.test")
def run_test(test_id: UUID) -> None:
    work = _claim(test_id)
    if work is None:
        return

    def may_use_secrets() -> None:
        test = DraftTest.objects.get(pk=test_id)
        _check_secrets(test.bundle, test.person)

    try:
        with _held(test_id, work.stop):
            arguments = jsontext.loads(work.arguments.text)
            outcome = trying.run(work, work.tool, arguments, work.arguments.hidden, may_use_secrets)
    except NotPermitted as refusal:
        outcome = Ending.lapsed(refusal).outcome
    if outcome.failure and outcome.failure.code == ErrorCode.STOPPED:
        outcome = finishing.failed(outcome, "revoked", "The test was stopped, because its code was withdrawn.")
    status = (
        Status.OUTCOME_UNKNOWN if outcome.effect_unknown else Status.FAILED if outcome.failure else Status.SUCCEEDED
    )
    persistently(lambda: _end(test_id, Status.RUNNING, Ending(status, outcome)))


def withdraw(bundles: QuerySet[Bundle]) -> None:
    """Stop the running tests of this code. Those that wait are refused when they are claimed."""
    DraftTest.objects.filter(bundle__in=bundles, due_at__isnull=False).update(withdrawn=True)


def give_up_overdue() -> None:
    endings = {
        Status.QUEUED: Ending.failure(Status.FAILED, "unavailable", "No worker took the test. Nothing ran."),
        Status.RUNNING: Ending.failure(Status.OUTCOME_UNKNOWN, "worker_lost", "Its worker was lost while it ran."),
    }
    for test_id, status in DraftTest.objects.filter(due_at__lt=timezone.now()).values_list("pk", "status"):
        _end(test_id, status, endings[Status(status)])
