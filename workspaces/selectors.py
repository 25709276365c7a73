"""Reading workspaces and their subjects, as far as the actor may see."""

from unicodedata import normalize
from uuid import UUID

from allauth.mfa.models import Authenticator
from django.contrib.postgres.expressions import ArraySubquery
from django.db.models import Exists, OuterRef, Q, QuerySet

from foundation.errors import Invalid, NotFound
from workspaces.actors import Actor
from workspaces.models import (
    Invitation,
    Permission,
    Role,
    Subject,
    SubjectKind,
    Token,
    Turn,
    User,
    Workspace,
    WorkspaceGroup,
)
from workspaces.permissions import can, memberships, permitted, workspaces_of, workspaces_where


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


def agent(workspace: Workspace, ref: str) -> Subject:
    """Where an agent is expected, its bare id or name is enough."""
    return subject(workspace, ref if ref.partition(":")[0] in SubjectKind.values and ":" in ref else f"agent:{ref}")


def subject(workspace: Workspace, ref: str) -> Subject:
    """By `kind:id`, or by `kind:name`. A member's name is their email address."""
    kind, _, text = ref.partition(":")
    if kind not in SubjectKind.values:
        raise Invalid(f"A subject is written KIND:ID, where KIND is one of {', '.join(SubjectKind.values)}.")
    of_kind = Subject.objects.filter(workspace=workspace, kind=kind)
    try:
        found = list(of_kind.filter(**{"person" if kind == SubjectKind.USER else "pk": UUID(text)}))
    except ValueError:
        found = list(
            of_kind.filter(
                name=text.lower() if kind == SubjectKind.USER else normalize("NFC", text), suspended_at=None
            )[:10]
        )
    if not found:
        raise NotFound("There is no such subject.")
    if len(found) > 1:
        raise Invalid(f'More than one {kind} is named "{text}". Give one of {", ".join(each.ref for each in found)}.')
    return found[0]


def member(workspace: Workspace, ref: str) -> Subject:
    found = subject(workspace, ref)
    if found.kind != SubjectKind.USER or found.suspended_at:
        raise Invalid(f"{ref} is not a member of this workspace.")
    return found


def members_of(workspace: Workspace) -> QuerySet[Subject]:
    """It checks no permission."""
    return Subject.objects.filter(workspace=workspace, kind=SubjectKind.USER, suspended_at=None).select_related(
        "person"
    )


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
    managed = workspaces_where(person, Permission.MANAGE_MEMBERS)
    own = subjects(person).filter(pk=OuterRef("subject"), person=person)
    overseen = permitted(person, Permission.MANAGE_AGENT, automations(person).filter(pk=OuterRef("subject")))
    return Token.objects.filter(Q(workspace__in=managed) | Exists(own) | Exists(overseen)).select_related("subject")


def invitations(person: User | None) -> QuerySet[Invitation]:
    return permitted(person, Permission.MANAGE_MEMBERS, Invitation.objects.all())


def groups(person: User | None) -> QuerySet[WorkspaceGroup]:
    """Groups of members. Roles are stored as groups too, but are not among these."""
    return WorkspaceGroup.objects.filter(workspace__in=workspaces_of(person)).exclude(label__in=Role.values)


def automations(person: User | None) -> QuerySet[Subject]:
    """Agents and workflows."""
    return subjects(person).filter(kind__in=[SubjectKind.AGENT, SubjectKind.WORKFLOW])


def usable_agents(person: User | None) -> QuerySet[Subject]:
    """Those to which the person may send a turn."""
    agents = subjects(person).filter(kind=SubjectKind.AGENT, suspended_at=None)
    return agents.filter(person=person) | permitted(person, Permission.USE_AGENT, agents)


def may_use(person: User, agent: Subject) -> bool:
    return usable_agents(person).filter(pk=agent.pk).exists()


def may_host(person: User, agent: Subject) -> bool:
    """May they hold a session that, between turns, calls on the responsibility of the agent's owner?"""
    return person.id == agent.person_id or can(person, Permission.ACT_FOR_SENDERS, agent)


def sessions(person: User | None) -> QuerySet[Subject]:
    """Those that the person started, could open a turn in, or oversees."""
    overseen = permitted(person, Permission.MANAGE_AGENT, automations(person))
    reviewed = workspaces_where(person, Permission.REVIEW_LOG)
    return subjects(person).filter(
        Q(started_by=person)
        | Q(person=person)
        | Q(agent__in=overseen)
        | Q(workspace__in=reviewed)
        | Q(shared=True, agent__in=usable_agents(person)),
        kind=SubjectKind.SESSION,
    )


def people_behind(subject_id: UUID, turn_id: UUID | None) -> set[UUID]:
    """Who, besides the responsible person, had a hand in a session's call, and so is not independent of it."""
    starters = Subject.objects.filter(pk=subject_id).values_list("started_by", flat=True)
    openers = Turn.objects.filter(pk=turn_id).values_list("opened_by", flat=True) if turn_id else []
    return {person for person in (*starters, *openers) if person}


def with_second_factor() -> QuerySet[User]:
    return User.objects.filter(pk__in=Authenticator.objects.filter(type=Authenticator.Type.TOTP).values("user"))


def has_second_factor(person: User) -> bool:
    return with_second_factor().filter(pk=person.pk).exists()
