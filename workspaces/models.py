"""Workspaces, people, and the subjects that can hold grants."""

from typing import Any

from django.contrib.auth.base_user import AbstractBaseUser, BaseUserManager
from django.contrib.auth.models import Group, PermissionsMixin
from django.db import models
from django.db.models import Q
from guardian.models import GroupObjectPermissionBase, UserObjectPermissionBase

from audit.models import Log
from foundation.models import Record

ERASED_DOMAIN = "@erased.invalid"


class User(Record, AbstractBaseUser, PermissionsMixin):
    """A person's account. What they may do is decided in each workspace."""

    email = models.EmailField(unique=True, help_text="Always in lower case.")
    name = models.CharField(max_length=200, blank=True)
    is_active = models.BooleanField(default=True)

    USERNAME_FIELD = EMAIL_FIELD = "email"
    objects = BaseUserManager()

    def __str__(self) -> str:
        return "An erased person" if self.email.endswith(ERASED_DOMAIN) else self.email

    @property
    def ref(self) -> str:
        return f"user:{self.id}"

    @property
    def is_staff(self) -> bool:
        """Anyone may open the admin site: it shows each person only what they may see."""
        return self.is_active


class Permission(models.TextChoices):
    """Held on a workspace, where it covers everything inside, or on one object that lists it."""

    MANAGE_WORKSPACE = "manage_workspace", "change the workspace's settings and budgets"
    MANAGE_MEMBERS = "manage_members", "manage members"
    CREATE_AGENT = "create_agent", "create agents"
    MANAGE_AGENT = "manage_agent", "manage other people's agents"
    USE_AGENT = "use_agent", "start sessions and open turns with other people's agents"
    ACT_FOR_SENDERS = "act_for_senders", "open turns on behalf of other people"
    GRANT_TOOL = "grant_tool", "grant tools"
    CREATE_PACKAGE = "create_package", "create packages"
    EDIT_PACKAGE = "edit_package", "edit packages"
    PUBLISH_PACKAGE = "publish_package", "publish packages"
    MANAGE_SECRETS = "manage_secrets", "manage secrets"
    APPROVE_CALL = "approve_call", "approve calls"
    REVIEW_LOG = "review_log", "review the audit log"


def declared(*permissions: Permission) -> list[tuple[str, Any]]:
    """For the `Meta.permissions` of a model on which these can be held."""
    return [(permission.value, f"Can {permission.label}") for permission in permissions]


class Role(models.TextChoices):
    OWNER = "owner"
    AUTHOR = "author"
    APPROVER = "approver"
    REVIEWER = "reviewer"
    MEMBER = "member"


class Workspace(Record):
    slug = models.SlugField(max_length=48, unique=True)
    name = models.CharField(max_length=200)
    log = models.OneToOneField(Log, models.PROTECT)
    independent_approval = models.BooleanField(
        default=False, help_text="Nobody may approve a call for which they are responsible."
    )
    independent_publishing = models.BooleanField(
        default=False, help_text="Publishing and upgrading need a second person."
    )
    require_mfa = models.BooleanField(
        "require a second factor", default=False, help_text="Members need a second factor to use the pages."
    )

    class Meta:
        permissions = declared(*Permission)

    def __str__(self) -> str:
        return self.name


class WorkspaceUserPermission(UserObjectPermissionBase):
    content_object = models.ForeignKey(Workspace, models.CASCADE)


class WorkspaceGroupPermission(GroupObjectPermissionBase):
    content_object = models.ForeignKey(Workspace, models.CASCADE)


class Revision(models.Model):
    """Changes with every commit that could change who may call what. See `workspaces.revisions`."""

    workspace = models.OneToOneField(Workspace, models.CASCADE, primary_key=True)
    value = models.BigIntegerField()

    def __str__(self) -> str:
        return str(self.value)


class Owned(Record):
    """Something that belongs to exactly one workspace."""

    workspace = models.ForeignKey(Workspace, models.PROTECT, related_name="+")

    class Meta:
        abstract = True


class WorkspaceGroup(Group):
    """A role, or a group of members, in one workspace. Django's `name` is global, so people see `label`."""

    workspace = models.ForeignKey(Workspace, models.PROTECT, related_name="+")
    label = models.CharField(max_length=100)

    class Meta:
        verbose_name = "group"
        constraints = [models.UniqueConstraint(fields=["workspace", "label"], name="one_group_per_label")]

    def __str__(self) -> str:
        return self.label

    @property
    def ref(self) -> str:
        return f"group:{self.pk}"


class SubjectKind(models.TextChoices):
    USER = "user"
    AGENT = "agent"
    SESSION = "session"
    WORKFLOW = "workflow"


class Subject(Owned):
    """Who can hold a grant. A subject of the kind `user` is that person's membership."""

    kind = models.CharField(max_length=16, choices=SubjectKind)
    name = models.CharField(max_length=254)
    person = models.ForeignKey(User, models.PROTECT, related_name="+", help_text="The member, or the owner.")
    agent = models.ForeignKey("self", models.PROTECT, null=True, blank=True, related_name="sessions")
    turn = models.ForeignKey("Turn", models.PROTECT, null=True, blank=True, related_name="+")
    expires_at = models.DateTimeField(null=True, blank=True)
    suspended_at = models.DateTimeField(null=True, blank=True)
    started_by = models.ForeignKey(
        User, models.PROTECT, null=True, blank=True, related_name="+", help_text="Who holds a session's token."
    )
    shared = models.BooleanField(default=False, help_text="Anyone who may use the agent can open a turn.")

    class Meta:
        permissions = declared(Permission.MANAGE_AGENT, Permission.USE_AGENT, Permission.ACT_FOR_SENDERS)
        constraints = [
            models.UniqueConstraint(fields=["workspace", "person"], condition=Q(kind="user"), name="one_membership"),
            models.CheckConstraint(
                condition=Q(kind="session", agent__isnull=False) | (~Q(kind="session") & Q(agent=None, turn=None)),
                name="only_sessions_have_an_agent",
            ),
        ]

    def __str__(self) -> str:
        return self.name

    @property
    def ref(self) -> str:
        """How the API and the log name this subject. A person has the same name in every workspace."""
        return f"{self.kind}:{self.person_id if self.kind == SubjectKind.USER else self.id}"


class SubjectUserPermission(UserObjectPermissionBase):
    content_object = models.ForeignKey(Subject, models.CASCADE)


class SubjectGroupPermission(GroupObjectPermissionBase):
    content_object = models.ForeignKey(Subject, models.CASCADE)


class Turn(Owned):
    """One request in a session, and the person who sent it."""

    session = models.ForeignKey(Subject, models.PROTECT, related_name="turns")
    sender = models.ForeignKey(User, models.PROTECT, related_name="+")
    opened_by = models.ForeignKey(User, models.PROTECT, null=True, related_name="+", help_text="The sender, or a host.")
    closed_at = models.DateTimeField(null=True, blank=True)

    def __str__(self) -> str:
        return f"Turn of {self.created_at:%Y-%m-%d %H:%M}"


class Token(Owned):
    subject = models.ForeignKey(Subject, models.PROTECT, related_name="tokens")
    name = models.CharField(max_length=200, blank=True)
    digest = models.CharField(max_length=64, unique=True, editable=False)
    every_workspace = models.BooleanField(
        default=False, help_text="A person's token that also works in their other workspaces."
    )
    expires_at = models.DateTimeField()
    revoked_at = models.DateTimeField(null=True, blank=True)

    def __str__(self) -> str:
        return self.name or f"Token of {self.created_at:%Y-%m-%d}"


class Invitation(Owned):
    email = models.EmailField()
    roles = models.JSONField()
    digest = models.CharField(max_length=64, unique=True, editable=False)
    invited_by = models.ForeignKey(User, models.PROTECT, related_name="+")
    expires_at = models.DateTimeField()
    closed_at = models.DateTimeField(null=True, blank=True, help_text="When it was accepted or withdrawn.")

    def __str__(self) -> str:
        return self.email


class Member(Subject):
    class Meta:
        proxy = True


class Agent(Subject):
    class Meta:
        proxy = True
        verbose_name = "agent or workflow"
        verbose_name_plural = "agents and workflows"
