"""Packages, what is published from them, and the tools that agents call."""

from django.db import models
from django.db.models import Q
from guardian.models import GroupObjectPermissionBase, UserObjectPermissionBase

from foundation.encryption import EncryptedField
from registry.names import PACKAGE_PREFIX
from workspaces.models import Owned, Permission, User, declared


class Scope(models.TextChoices):
    PRIVATE = "private"
    WORKSPACE = "workspace"


class Package(Owned):
    """A named, editable draft."""

    name = models.CharField(max_length=64)
    kind = models.CharField(max_length=32, help_text="The authoring format, fixed at creation.")
    scope = models.CharField(
        max_length=16,
        choices=Scope,
        default=Scope.WORKSPACE,
        help_text="A private package is seen only by those who hold a permission on it, and by reviewers.",
    )
    draft = models.ForeignKey("Bundle", models.PROTECT, null=True, related_name="+")
    created_by = models.ForeignKey(User, models.PROTECT, related_name="+")
    disabled_at = models.DateTimeField(null=True, blank=True)
    deleted_at = models.DateTimeField(null=True, blank=True)

    class Meta:
        permissions = declared(Permission.EDIT_PACKAGE, Permission.PUBLISH_PACKAGE, Permission.MANAGE_SECRETS)
        constraints = [
            models.UniqueConstraint(
                fields=["workspace", "name"], condition=Q(deleted_at=None), name="one_package_per_name"
            )
        ]

    def __str__(self) -> str:
        return self.name


class PackageUserPermission(UserObjectPermissionBase):
    content_object = models.ForeignKey(Package, models.CASCADE)


class PackageGroupPermission(GroupObjectPermissionBase):
    content_object = models.ForeignKey(Package, models.CASCADE)


class Bundle(Owned):
    """A package's content at one moment. It never changes; publishing gives it a version."""

    package = models.ForeignKey(Package, models.PROTECT, related_name="bundles")
    digest = models.CharField(max_length=71)
    manifest = models.TextField(help_text="The internal manifest, as the JSON that the digest covers.")
    created_by = models.ForeignKey(User, models.PROTECT, related_name="+")
    version = models.CharField(max_length=64, blank=True)
    published_at = models.DateTimeField(null=True, blank=True)
    published_by = models.ForeignKey(User, models.PROTECT, null=True, blank=True, related_name="+")
    revoked_at = models.DateTimeField(null=True, blank=True)

    class Meta:
        verbose_name = "version"
        constraints = [
            models.UniqueConstraint(fields=["package", "digest"], name="one_bundle_per_digest"),
            models.UniqueConstraint(
                fields=["package", "version"], condition=~Q(version=""), name="one_bundle_per_version"
            ),
        ]

    def __str__(self) -> str:
        return f"{self.package} {self.version or 'draft'}"


class BundleFile(models.Model):
    bundle = models.ForeignKey(Bundle, models.CASCADE, related_name="files")
    path = models.CharField(max_length=255)
    content = models.BinaryField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["bundle", "path"], name="one_file_per_path")]

    def __str__(self) -> str:
        return self.path


class Descriptor(Owned):
    """One immutable publication of a tool. Schemas are JSON text, which keeps their order and their numbers."""

    bundle = models.ForeignKey(Bundle, models.PROTECT, related_name="descriptors")
    digest = models.CharField(max_length=71, help_text="Copied from the bundle. Workers check the code against it.")
    name = models.CharField(
        max_length=64, blank=True, help_text="The named tool. Empty for the descriptors that instances share."
    )
    action = models.CharField(max_length=128)
    description = models.TextField(blank=True)
    input_schema = models.TextField()
    output_schema = models.TextField(blank=True)
    scope = models.CharField(max_length=16, choices=Scope, default=Scope.WORKSPACE)
    isolated = models.BooleanField(default=False, help_text="Its bundle declares neither secrets nor network.")
    builtins = models.JSONField(null=True, blank=True, help_text="What it may call, in place of the action's list.")
    created_by = models.ForeignKey(User, models.PROTECT, related_name="+")

    def __str__(self) -> str:
        return f"{self.name or self.action} of {self.bundle}"


class Instance(Owned):
    """A configuration of a package, pinned to one published version. The default one has the package's name."""

    package = models.ForeignKey(Package, models.PROTECT, related_name="instances")
    name = models.CharField(max_length=64)
    bundle = models.ForeignKey(Bundle, models.PROTECT, null=True, blank=True, related_name="instances")
    addon = models.CharField("add-on", max_length=128, blank=True, help_text="Empty for the whole package.")
    environment = models.JSONField(default=dict, blank=True)
    deleted_at = models.DateTimeField(null=True, blank=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["workspace", "name"], condition=Q(deleted_at=None), name="one_instance_per_name"
            )
        ]

    def __str__(self) -> str:
        return self.name


class Secret(Owned):
    instance = models.ForeignKey(Instance, models.PROTECT, related_name="secrets")
    name = models.CharField(max_length=128)
    ciphertext = EncryptedField(editable=False)
    hosts = models.JSONField(default=list, help_text="Only code that reaches no other host gets the value.")
    url_host = models.CharField("URL's host", max_length=300, blank=True, help_text="If the value is a URL.")
    set_by = models.ForeignKey(User, models.PROTECT, related_name="+")
    set_as = models.CharField(max_length=64, help_text="The subject that gave the value: that person, or their agent.")
    set_at = models.DateTimeField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["instance", "name"], name="one_secret_per_name")]

    def __str__(self) -> str:
        return self.name


class Tool(Owned):
    """What agents call and grants name. A built-in tool has no instance and no descriptor.

    A named tool follows its own descriptors rather than its instance's version.
    """

    name = models.CharField(max_length=200)
    mcp_name = models.CharField("MCP name", max_length=64)
    instance = models.ForeignKey(Instance, models.PROTECT, null=True, blank=True, related_name="tools")
    action = models.CharField(max_length=128)
    descriptor = models.ForeignKey(
        Descriptor,
        models.PROTECT,
        null=True,
        blank=True,
        related_name="tools",
        help_text="Empty while the instance's version lacks this action.",
    )
    deleted_at = models.DateTimeField(null=True, blank=True)

    class Meta:
        permissions = declared(Permission.GRANT_TOOL, Permission.APPROVE_CALL)
        constraints = [
            models.UniqueConstraint(
                fields=["workspace", name], condition=Q(deleted_at=None), name=f"one_tool_per_{name}"
            )
            for name in ("name", "mcp_name")
        ]

    def __str__(self) -> str:
        return self.name

    @property
    def named(self) -> bool:
        return self.instance_id is not None and not self.name.startswith(PACKAGE_PREFIX)


class ToolUserPermission(UserObjectPermissionBase):
    content_object = models.ForeignKey(Tool, models.CASCADE)


class ToolGroupPermission(GroupObjectPermissionBase):
    content_object = models.ForeignKey(Tool, models.CASCADE)
