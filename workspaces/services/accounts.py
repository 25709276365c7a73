"""Changes to a whole account. No workspace's owner can make them: they would reach into other workspaces."""

from typing import Any
from uuid import UUID

from allauth.account.forms import default_token_generator
from allauth.account.models import EmailAddress
from allauth.account.utils import user_pk_to_url_str
from allauth.mfa.models import Authenticator
from allauth.socialaccount.models import SocialAccount
from django.conf import settings
from django.db import transaction
from django.db.models import Q
from django.dispatch import receiver
from django.urls import reverse
from django.utils import timezone

from audit.catalogue import people as events
from audit.signals import person_erased
from foundation.errors import Conflict, NotFound
from workspaces import revisions
from workspaces.actors import SYSTEM
from workspaces.models import ERASED_DOMAIN, Invitation, Subject, SubjectKind, Token, User, Workspace
from workspaces.services.tokens import withdraw
from workspaces.signin.events import record


def _forget_credentials(person: User) -> None:
    for table in (Authenticator, SocialAccount, EmailAddress):
        table.objects.filter(user=person).delete()
    person.set_unusable_password()  # Browser sessions are tied to the password's hash, so they end too.
    person.save()


@transaction.atomic
def reset_account(email: str) -> str:
    """For the operator. Whoever held the account loses every way into it. Returns a link that sets a new password."""
    person = User.objects.filter(email=email.strip().lower(), is_active=True).first()
    if person is None:
        raise NotFound(f"No account has the address {email}.")
    for workspace in (
        Subject.objects.filter(person=person).values_list("workspace", flat=True).distinct().order_by("workspace")
    ):
        revisions.lock(workspace)
    held = Q(subject__person=person) | Q(subject__started_by=person)
    for token in Token.objects.filter(held, revoked_at=None, expires_at__gt=timezone.now()):
        withdraw(token, actor=SYSTEM)
    _forget_credentials(person)
    record(events.ACCOUNT_CHANGED, person, None, actor=SYSTEM.ref, change="reset")
    key = {"uidb36": user_pk_to_url_str(person), "key": default_token_generator.make_token(person)}
    return str(settings.PUBLIC_URL) + reverse("account_reset_password_from_key", kwargs=key)


@receiver(person_erased)
def _erase(log_id: UUID, person_id: UUID, **signal: Any) -> None:
    """The account itself goes only when the person belongs nowhere any more."""
    person = User.objects.filter(pk=person_id).first()
    if person is None:
        return
    enrolments = Subject.objects.filter(kind=SubjectKind.USER, person=person)
    if workspace := Workspace.objects.filter(log=log_id).first():
        revisions.lock(workspace.id)
        here = enrolments.filter(workspace=workspace)
        if here.filter(suspended_at=None).exists():
            raise Conflict("Remove them from the workspace first.")
        address = here.values_list("name", flat=True).first()
        if address is None:  # Never a member here, so their account is none of this workspace's business.
            return
        Invitation.objects.filter(workspace=workspace, email=address).update(email="", closed_at=timezone.now())
        here.update(name="An erased person")
    if not enrolments.filter(suspended_at=None).exists():
        person.email, person.name, person.is_active = f"{person.id}{ERASED_DOMAIN}", "", False
        _forget_credentials(person)
