"""Migrating, and creating the first owner with the workspace `default`."""

import secrets

from django.conf import settings
from django.core.management import call_command
from django.db import connection, transaction
from django.utils import timezone

from foundation.errors import Refusal
from toolcrib.home import Home
from toolcrib.stack import external, schema
from workspaces import selectors
from workspaces.actors import Actor
from workspaces.models import User
from workspaces.services.tokens import MAX_LIFETIME, issue_token
from workspaces.services.workspaces import create_workspace


def set_up(*, force: bool = False) -> None:
    if force or not schema.is_current():
        external.as_owner(settings.MIGRATION_DATABASE_URL).close()
        call_command("migrate", verbosity=0, skip_checks=True)
    if application_owns_the_log():
        raise Refusal(external.OWNS_THE_LOG)
    home = Home(settings.HOME_DIR)
    with transaction.atomic():
        if saved := home.read_credentials() if User.objects.exists() else _create_owner():
            # Before the commit, so that there is never an owner whose password was lost.
            home.write_credentials(saved | {"url": settings.PUBLIC_URL})


def application_owns_the_log() -> bool:
    """The owner of a table's schema, or of its database, can drop it too."""
    with connection.cursor() as cursor:
        cursor.execute("""
            SELECT pg_has_role(relowner, 'MEMBER') OR pg_has_role(nspowner, 'MEMBER') OR pg_has_role(datdba, 'MEMBER')
            FROM pg_class AS c, pg_namespace AS n, pg_database
            WHERE c.oid = 'audit_event'::regclass AND n.oid = relnamespace AND datname = current_database()""")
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
