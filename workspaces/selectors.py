"""Reading workspaces and their subjects, as far as the actor may see."""

from django.contrib.postgres.expressions import ArraySubquery
from django.db.models import OuterRef, Q, QuerySet

from foundation.errors import Invalid, NotFound
from foundation.ids import parse_id
from workspaces.actors import Actor
from workspaces.models import Invitation, Permission, Role, Subject, SubjectKind, Token, User, Workspace, WorkspaceGroup
from workspaces.permissions import memberships, permitted, workspaces_of


def workspaces(actor: Actor) -> QuerySet[Workspace]:
    if actor.token and not actor.token.every_workspace:
        return Workspace.objects.filter(pk=actor.token.workspace_id)
    return workspaces_of(actor.person)


def workspace(actor: Actor, slug: str) -> Workspace:
    found = workspaces(actor).filter(slug=slug).first()
    if found is None:
        raise NotFound("There is no such workspace.")
    return found


def own_subject(actor: Actor, workspace: Workspace) -> Subject:
    if actor.token and actor.token.workspace_id == workspace.id:
        return actor.token.subject
    found = memberships(actor.person).filter(workspace=workspace).first()
    if found is None:
        raise NotFound("There is no such workspace.")
    return found


def subjects(person: User | None) -> QuerySet[Subject]:
    return Subject.objects.filter(workspace__in=workspaces_of(person))


def subject(workspace: Workspace, ref: str) -> Subject:
    kind, _, text = ref.partition(":")
    if kind not in SubjectKind.values:
        raise Invalid(f"A subject is written KIND:ID, where KIND is one of {', '.join(SubjectKind.values)}.")
    key = {"person" if kind == SubjectKind.USER else "pk": parse_id(text, "subject")}
    found = Subject.objects.filter(workspace=workspace, kind=kind, **key).first()
    if found is None:
        raise NotFound("There is no such subject.")
    return found


def members(person: User | None) -> QuerySet[Subject]:
    groups = WorkspaceGroup.objects.filter(
        workspace=OuterRef("workspace"), user=OuterRef("person"), label__in=Role.values
    )
    current = subjects(person).filter(kind=SubjectKind.USER, suspended_at=None)
    return current.select_related("person").annotate(roles=ArraySubquery(groups.order_by("label").values("label")))


def roles(workspace: Workspace, person: User) -> list[str]:
    groups = WorkspaceGroup.objects.filter(workspace=workspace, user=person, label__in=Role.values)
    return sorted(groups.values_list("label", flat=True))


def tokens(person: User | None) -> QuerySet[Token]:
    """One's own and one's agents', and everyone's for those who manage members."""
    managed = permitted(person, Permission.MANAGE_MEMBERS, Workspace.objects.all())
    visible = Q(workspace__in=managed) | Q(subject__person=person, workspace__in=workspaces_of(person))
    return Token.objects.filter(visible).select_related("subject")


def invitations(person: User | None) -> QuerySet[Invitation]:
    return permitted(person, Permission.MANAGE_MEMBERS, Invitation.objects.all())
