"""New credentials for someone who holds the home folder, and so the database."""

import secrets

from django.conf import settings
from django.db import transaction
from django.utils import timezone

from audit.catalogue import people as events
from foundation.errors import Invalid, NotFound
from toolcrib.home import Home
from workspaces import credentials, revisions, selectors
from workspaces.actors import Actor
from workspaces.models import Token, User
from workspaces.services.tokens import MAX_LIFETIME, mint, withdraw
from workspaces.signin.events import record

OPERATOR = Actor("operator")


@transaction.atomic
def renew(home: Home, email: str | None, *, password: bool) -> dict[str, str]:
    """A new token in place of the saved one. The file is written before the commit, so that nothing new is lost."""
    saved = home.read_credentials()
    email = (email or saved.get("email", "")).strip().lower()
    if not email:
        raise Invalid(f"{home.credentials} is missing. Name the person with --email.")
    person = User.objects.filter(email=email, is_active=True).first()
    places = list(selectors.memberships(person).order_by("pk")) if person else []
    if person is None or not places:
        raise NotFound(f"No member of any workspace has the email {email!a}.")
    saved = saved if saved.get("email") == email else {}
    subject = next((each for each in places if each.workspace.slug == saved.get("workspace")), places[0])
    revisions.lock(subject.workspace_id)
    for old in Token.objects.filter(digest=credentials.digest_of(saved.get("token", "")), revoked_at=None):
        withdraw(old, actor=OPERATOR)
    expiry = timezone.now() + MAX_LIFETIME
    _, saved["token"] = mint(subject, expiry, actor=OPERATOR, name=home.credentials.name, every_workspace=True)
    if password:
        saved["password"] = secrets.token_urlsafe(18)
        person.set_password(saved["password"])
        person.save(update_fields=["password"])
        record(events.ACCOUNT_CHANGED, person, None, actor=OPERATOR.ref, change="password_set")
    saved |= {"url": settings.PUBLIC_URL, "workspace": subject.workspace.slug, "email": email}
    home.write_credentials(saved)
    return saved
