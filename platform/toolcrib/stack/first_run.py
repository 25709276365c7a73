"""Migrating, and creating the first owner with the workspace `default`."""

import json
import secrets
import sys

from django.conf import settings
from django.core.management import call_command
from django.db import connection, transaction
from django.utils import timezone

from toolcrib.home import Home, write_private
from toolcrib.stack import schema
from workspaces import selectors
from workspaces.actors import Actor
from workspaces.models import User
from workspaces.services.tokens import MAX_LIFETIME, issue_token
from workspaces.services.workspaces import create_workspace

OWNS_THE_LOG = (
    "The role in DATABASE_URL owns the audit log's tables, so it could lift their protection. "
    "Give the owner's address as MIGRATION_DATABASE_URL, and a role that owns nothing as DATABASE_URL."
)


def set_up(*, force: bool = False) -> None:
    if force or not schema.is_current():
        call_command("migrate", verbosity=0, skip_checks=True)
    if application_owns_the_log():
        print(OWNS_THE_LOG, file=sys.stderr)
    path = Home(settings.HOME_DIR).credentials
    with transaction.atomic():
        if User.objects.exists() and not path.exists():
            return
        saved = json.loads(path.read_bytes()) if User.objects.exists() else _create_owner()
        # Before the commit, so that there is never an owner whose password was lost.
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        write_private(path, json.dumps({**saved, "url": settings.PUBLIC_URL}, indent=2) + "\n")


def application_owns_the_log() -> bool:
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_has_role(relowner, 'MEMBER') FROM pg_class WHERE oid = 'audit_event'::regclass")
        return bool(cursor.fetchone()[0])


def _create_owner() -> dict[str, str]:
    password = secrets.token_urlsafe(18)
    owner = User(email=settings.ENV.str("TOOLCRIB_OWNER_EMAIL", "owner@localhost").strip().lower())
    owner.set_password(password)
    owner.save()
    actor = Actor.of(owner)
    workspace = create_workspace("default", "Default", actor=actor)
    _, token = issue_token(
        selectors.own_subject(actor, workspace),
        actor=actor,
        name="credentials.json",
        expires_at=timezone.now() + MAX_LIFETIME,
        every_workspace=True,
    )
    return {"url": "", "workspace": workspace.slug, "email": owner.email, "password": password, "token": token}
