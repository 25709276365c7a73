"""Bodies and replies that several of the registry's routes share."""

from typing import Any

from rest_framework import serializers

from foundation.rest import Body


def texts(**options: Any) -> serializers.ListField:
    return serializers.ListField(child=serializers.CharField(), **options)


class SecretSerializer(serializers.Serializer[Any]):
    name = serializers.CharField()
    label = serializers.CharField(allow_blank=True)  # type: ignore[assignment]
    sealed = serializers.BooleanField()
    set_at = serializers.DateTimeField(allow_null=True, help_text="Null while it has no value.")
    hosts = texts(help_text="The value goes only to code that reaches no other host.")
    unconfirmed_hosts = texts(help_text="The value is withheld from the code that reaches these.")


class AffectedCallerSerializer(serializers.Serializer[Any]):
    subject = serializers.CharField()
    name = serializers.CharField()
    tools = texts()


class FieldChangeSerializer(serializers.Serializer[Any]):
    action = serializers.CharField(allow_blank=True, help_text="Empty for the package itself.")
    field = serializers.CharField()
    before = serializers.JSONField(allow_null=True)
    after = serializers.JSONField(allow_null=True)


class FileChangeSerializer(serializers.Serializer[Any]):
    path = serializers.CharField()
    change = serializers.CharField(help_text="`added`, `changed` or `removed`.")
    diff = serializers.CharField(allow_null=True, help_text="A unified diff. Null for a binary or very large file.")


class ChangesSerializer(serializers.Serializer[Any]):
    before = serializers.CharField(allow_null=True)
    after = serializers.CharField()
    digest = serializers.CharField()
    added = texts()
    removed = texts()
    changed = FieldChangeSerializer(many=True)
    files = FileChangeSerializer(many=True)
    breaking = texts()
    widened = texts(help_text="Unless this is empty, the upgrade needs `acknowledge`.")
    withheld = SecretSerializer(many=True, help_text="Secrets that the new code won't get until set or confirmed.")
    callers = AffectedCallerSerializer(many=True)


class UpgradeSerializer(ChangesSerializer):
    applied = serializers.BooleanField()
    version = serializers.CharField(allow_null=True, help_text="The version in use now.")


class ToolUpgradeBody(Body):
    acknowledge = serializers.BooleanField(default=False, help_text="Needed when authority widens.")
    preview = serializers.BooleanField(default=False, help_text="Only show the difference.")


class UpgradeBody(ToolUpgradeBody):
    version = serializers.CharField(help_text="A published version, newer or older.")


def upgrade_reply(changes: Any, *, applied: bool) -> Any:
    in_use = changes.after if applied else changes.before
    return UpgradeSerializer({**vars(changes), "applied": applied, "version": in_use}).data


class SourceFileSerializer(serializers.Serializer[Any]):
    path = serializers.CharField()
    size = serializers.IntegerField()
    sha256 = serializers.CharField()
    encoding = serializers.CharField(help_text="`utf-8` or `base64`.")
    content = serializers.CharField(allow_blank=True)


class ProposedActionSerializer(serializers.Serializer[Any]):
    id = serializers.CharField()
    description = serializers.CharField(allow_blank=True)
    read_only = serializers.BooleanField()  # type: ignore[assignment]
    private = serializers.BooleanField()
    owner_only = serializers.BooleanField()
    approval = serializers.CharField(allow_null=True)
    builtins = texts()
    limits = serializers.DictField(child=serializers.IntegerField())
    input_schema = serializers.DictField()
    output_schema = serializers.DictField(allow_null=True)


class ProposalSerializer(serializers.Serializer[Any]):
    package = serializers.CharField()
    version = serializers.CharField(allow_blank=True)
    digest = serializers.CharField()
    author = serializers.CharField()
    hosts = texts()
    hosts_from_secrets = serializers.BooleanField(help_text="The host of any URL-valued secret can be reached too.")
    secrets = SecretSerializer(many=True)
    actions = ProposedActionSerializer(many=True)
    files = SourceFileSerializer(many=True)
    changes = ChangesSerializer(allow_null=True, help_text="From the version in use, if there is another.")
