"""The admin site's forms for the registry. Each calls one service."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from django import forms
from django.template.loader import render_to_string
from unfold.widgets import UnfoldAdminPasswordWidget

from foundation import jsontext
from foundation.errors import Invalid, Refusal
from registry import builtins, bundles, selectors
from registry.formats import uploads
from registry.manifest import UI_FOLDER
from registry.models import Instance, Package, Scope
from registry.services import descriptors, drafts, instances, publishing, secrets
from runtime.authoring import drafting
from runtime.authoring import selectors as previews
from runtime.authoring.services import testing, withdrawal
from workspaces.admin.operations import Operation
from workspaces.models import Permission, User
from workspaces.permissions import can

MAX_EDITED_FILES = 50
MAX_EDITED_BYTES = 256 * 1024


def package_of(row: Any) -> Package:
    return row if isinstance(row, Package) else row.package if hasattr(row, "package") else row.bundle.package


def _instance_of(row: Any) -> Instance:
    return selectors.default_instance(row) if isinstance(row, Package) else row


def _code(label: str, rows: int = 14, **options: Any) -> forms.CharField:
    widget = forms.Textarea({"rows": rows, "spellcheck": "false", "style": "font-family: monospace"})
    return forms.CharField(label=label, strip=False, widget=widget, **options)


def _typed(text: str) -> str:
    """Browsers send every line end as CRLF."""
    return text.replace("\r\n", "\n")


class _OnPackage(Operation):
    needs = Permission.PUBLISH_PACKAGE

    @classmethod
    def offered(cls, person: User, row: Any) -> bool:
        return cls.applies(row) and can(person, cls.needs, package_of(row))

    @classmethod
    def applies(cls, row: Any) -> bool:
        return True

    def explain(self, template: str, read: Callable[[], Any]) -> None:
        """Show what is at stake above the form. A refusal is shown when the form is sent."""
        with suppress(Refusal):
            vars(self)["explanation"] = render_to_string(f"authoring/{template}.html", {"it": read()})


class CreatePackage(Operation):
    title, icon, needs = "New package", "add", Permission.CREATE_PACKAGE
    explanation = "For a package of many files, use toolcrib push."
    manifest = _code("Manifest, as JSON or YAML")
    source = _code("The entry file's source")
    readme = _code("README.md, which an addon.yaml needs", 3, required=False)
    scope = forms.ChoiceField(label="Seen by", choices=Scope.choices, initial=Scope.WORKSPACE)

    def prepare(self) -> None:
        self.ask_for_workspace()

    def perform(self, **given: Any) -> str:
        upload = {
            "manifest": _typed(given["manifest"]),
            "runtime": {"source": _typed(given["source"])},
            "files": {"README.md": _typed(given["readme"])} if given["readme"] else {},
            "scope": given["scope"],
        }
        return f"{drafting.create(given['workspace'], upload, actor=self.actor)} is a draft. Test it, then publish it."


class EditSource(_OnPackage):
    title, icon, needs = "Edit source", "edit", Permission.EDIT_PACKAGE
    explanation = "This changes only the draft. Emptying a file removes it. Binary and very large files are kept."
    replaces = forms.CharField(widget=forms.HiddenInput)

    def prepare(self) -> None:
        draft = selectors.draft_of(self.row)
        self.content = bundles.content_of(draft)
        small = {
            path: bundles.text_of(data) for path, data in self.content.files.items() if len(data) <= MAX_EDITED_BYTES
        }
        self.texts = dict([(path, text) for path, text in small.items() if text is not None][:MAX_EDITED_FILES])
        self.initial = {"replaces": draft.digest}
        for path, text in self.texts.items():
            self.fields[f"file:{path}"] = _code(path, initial=text, required=False)
        self.fields["new_path"] = forms.CharField(label="A new file's path", required=False)
        self.fields["new_text"] = _code("The new file's text", 4, required=False)

    def perform(self, **given: Any) -> str:
        files = dict(self.content.files)
        for path, text in self.texts.items():
            if (typed := _typed(given[f"file:{path}"])) != _typed(text):
                files[path] = typed.encode()
                if not typed:
                    del files[path]
        if given["new_path"]:
            files[given["new_path"]] = _typed(given["new_text"]).encode()
        elif given["new_text"]:
            raise Invalid("Give the new file a path.")
        upload = uploads.of_files(files)
        for path, content_type in self.content.manifest.ui_assets.items():
            if (file := upload["files"].get(UI_FOLDER + path)) is not None:
                body = file if isinstance(file, dict) else {"content": file}
                upload["files"][UI_FOLDER + path] = body | {"contentType": content_type}
        drafting.update(self.row, upload | {"replaces": given["replaces"]}, actor=self.actor)
        return "The draft was saved."


class TestDraft(_OnPackage):
    title, icon, needs = "Test", "science", Permission.EDIT_PACKAGE
    explanation = "The draft runs for real, with the package's secrets and hosts."

    def prepare(self) -> None:
        actions = bundles.manifest_of(self.row.draft_id).actions
        self.fields["action"] = forms.ChoiceField(choices=[(action.id, action.id) for action in actions])
        self.fields["arguments"] = _code("Arguments, as JSON", 6, initial="{}")

    def perform(self, **given: Any) -> str:
        testing.request_test(self.row, given["action"], jsontext.loads(given["arguments"].encode()), actor=self.actor)
        return "The test has started. The package's page links to its outcome."


class Publish(_OnPackage):
    title, icon = "Publish", "publish"
    digest = forms.CharField(widget=forms.HiddenInput)
    tools = forms.BooleanField(label="Create its tools, if it has none yet", initial=True, required=False)

    def prepare(self) -> None:
        self.initial = {"digest": self.row.draft.digest}
        self.explain("bundle", lambda: previews.describe(self.row.draft))

    def perform(self, **given: Any) -> str:
        done = publishing.publish(self.row, **given, actor=self.actor)
        waits = done.in_use not in (None, done.version)
        return f"Version {done.version} is published." + (" Its tools change when you upgrade." if waits else "")


class Upgrade(_OnPackage):
    title, icon = "Upgrade or roll back", "swap_vert"
    seen = forms.CharField(widget=forms.HiddenInput, required=False)
    acknowledge = forms.BooleanField(label="I accept any widened authority shown above", required=False)

    def prepare(self) -> None:
        self.target = _instance_of(self.row)
        names = list(selectors.published(self.target.package).filter(revoked_at=None).values_list("version", flat=True))
        self.fields["version"] = forms.ChoiceField(choices=[(name, name) for name in names])
        self.order_fields(["version"])
        chosen = self.data.get("version") or (names[0] if names else "")
        self.initial = {"version": chosen, "seen": chosen}
        self.unseen = self.data.get("seen") != chosen
        if self.is_bound and self.unseen:
            self.data = {"version": chosen, "seen": chosen}
        if chosen in names:
            self.explain("changes", lambda: previews.upgrade_preview(self.target, chosen, actor=self.actor))

    def perform(self, **given: Any) -> str:
        if self.unseen:
            raise Invalid("Read the difference for this version, then send the form again.")
        instances.upgrade(self.target, given["version"], actor=self.actor, acknowledge=given["acknowledge"])
        return f"{self.target} runs version {given['version']}."


class _OnSecret(_OnPackage):
    needs = Permission.MANAGE_SECRETS

    @classmethod
    def applies(cls, row: Any) -> bool:
        return bool(selectors.secret_states(_instance_of(row)))

    def prepare(self) -> None:
        self.target = _instance_of(self.row)
        self.states = selectors.secret_states(self.target)
        self.fields["name"] = forms.ChoiceField(label="Secret", choices=[(it.name, it.name) for it in self.states])
        self.order_fields(["name"])


class SetSecret(_OnSecret):
    title, icon = "Set a secret", "key"
    explanation = "The value can never be read back. It goes only to the hosts that the code declares now."
    value = forms.CharField(strip=False, widget=UnfoldAdminPasswordWidget({"autocomplete": "off"}))

    def perform(self, **given: Any) -> str:
        secret = secrets.set_secret(self.target, **given, actor=self.actor)
        return f"{secret} is set, for {', '.join(secret.hosts) or 'no host'}."


class ConfirmHosts(_OnSecret):
    title, icon = "Confirm hosts", "verified"
    explanation = "Code that can reach a host which is not confirmed doesn't get the secret."

    def prepare(self) -> None:
        super().prepare()
        hosts = sorted({host for state in self.states for host in state.unconfirmed_hosts})
        self.fields["hosts"] = forms.MultipleChoiceField(choices=[(host, host) for host in hosts])

    def perform(self, **given: Any) -> str:
        return f"{secrets.confirm_hosts(self.target, **given, actor=self.actor)} is confirmed for those hosts."


class DeleteSecret(_OnSecret):
    title, icon, dangerous = "Delete a secret", "key_off", True

    def perform(self, **given: Any) -> str:
        secrets.delete_secret(self.target, **given, actor=self.actor)
        return "The value was destroyed."


class ChangeScope(_OnPackage):
    title, icon = "Who sees it", "visibility"
    scope = forms.ChoiceField(choices=Scope.choices)

    def prepare(self) -> None:
        self.initial = {"scope": self.row.scope}

    def perform(self, **given: Any) -> str:
        drafts.set_scope(self.row, **given, actor=self.actor)
        return "The scope was saved."


class Disable(_OnPackage):
    title, icon, dangerous = "Disable", "block", True
    explanation = "Its tools and UI stop at once, and its open calls end. Grants are kept."

    @classmethod
    def applies(cls, row: Any) -> bool:
        return row.disabled_at is None

    def perform(self, **given: Any) -> str:
        return f"{self.row} is disabled. Open calls: {withdrawal.disable(self.row, actor=self.actor)}."


class Enable(_OnPackage):
    title, icon = "Enable", "play_arrow"

    @classmethod
    def applies(cls, row: Any) -> bool:
        return row.disabled_at is not None

    def perform(self, **given: Any) -> str:
        withdrawal.enable(self.row, actor=self.actor)
        return f"{self.row} is enabled."


class Remove(_OnPackage):
    title, icon, dangerous = "Delete for good", "delete", True
    explanation = "Its tools, grants and secrets go too. What the log refers to is kept."

    def perform(self, **given: Any) -> str:
        if isinstance(self.row, Package):
            withdrawal.delete_package(self.row, actor=self.actor)
        elif isinstance(self.row, Instance):
            withdrawal.delete_instance(self.row, actor=self.actor)
        else:
            withdrawal.delete_named_tool(descriptors.tool_of(self.row), actor=self.actor)
        return f"{self.row.name} was deleted."


class _OnVersion(_OnPackage):
    @classmethod
    def applies(cls, row: Any) -> bool:
        return row.revoked_at is None


class Revoke(_OnVersion):
    title, icon, dangerous = "Revoke", "gpp_bad", True
    reason = forms.CharField(max_length=2000)

    def prepare(self) -> None:
        self.explain("reach", lambda: previews.reach(self.row, actor=self.actor))

    def perform(self, **given: Any) -> str:
        return f"{self.row} is revoked. Open calls: {withdrawal.revoke(self.row, **given, actor=self.actor)}."


class CreateInstance(_OnVersion):
    title, icon = "New instance", "content_copy"
    name = forms.CharField(max_length=64, help_text="It replaces the package's name in the names of its tools.")
    addon = forms.CharField(label="Only this add-on", required=False)

    def perform(self, **given: Any) -> str:
        made = instances.create_instance(self.row.package, **given, version=self.row.version, actor=self.actor)
        return f"The instance {made} was created."


class SetEnvironment(_OnPackage):
    title, icon = "Set environment", "tune"
    environment = forms.JSONField(required=False, help_text="A JSON object of text values. It is not secret.")

    def prepare(self) -> None:
        self.initial = {"environment": self.row.environment}

    def perform(self, **given: Any) -> str:
        if not isinstance(environment := given["environment"] or {}, dict):
            raise Invalid("The environment is a JSON object.")
        instances.set_environment(self.row, environment, actor=self.actor)
        return "The environment was saved."


class PublishDescriptor(_OnVersion):
    title, icon = "Publish a named tool", "label"
    explanation = "Its schemas and digest are copied from this version. A later publication waits for an upgrade."
    name = forms.CharField(max_length=64, help_text="Such as custom_sum_values.")
    description = forms.CharField(max_length=10_000, required=False)
    scope = forms.ChoiceField(choices=Scope.choices)
    isolated = forms.BooleanField(label="Isolated: no secrets and no network", initial=True, required=False)

    def prepare(self) -> None:
        actions = [action.id for action in bundles.manifest_of(self.row.id).actions if not action.private]
        readable = sorted(name for name, action in builtins.declared().items() if action.read_only)
        self.fields["action"] = forms.ChoiceField(choices=[(name, name) for name in actions])
        self.fields["builtins"] = forms.MultipleChoiceField(
            label="Built-in tools that it may call", choices=[(name, name) for name in readable], required=False
        )

    def perform(self, **given: Any) -> str:
        made = descriptors.publish_descriptor(self.row.package, self.row.version, **given, actor=self.actor)
        return f"{made} is published."


class UseDescriptor(_OnPackage):
    title, icon = "Upgrade to this", "swap_vert"
    acknowledge = forms.BooleanField(label="I accept any widened authority shown above", required=False)

    def prepare(self) -> None:
        self.explain("changes", lambda: previews.tool_upgrade_preview(self.row, actor=self.actor))

    def perform(self, **given: Any) -> str:
        descriptors.upgrade_tool(self.row, **given, actor=self.actor)
        return f"{self.row.name} runs version {self.row.bundle.version}."
