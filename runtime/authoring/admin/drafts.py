"""Writing and testing drafts."""

from typing import Any

from django import forms
from django.contrib import admin
from django.db.models import QuerySet
from django.template.loader import render_to_string

from foundation import jsontext
from foundation.display import badge
from foundation.errors import Invalid
from registry import bundles, selectors
from registry.formats import uploads
from registry.manifest import UI_FOLDER
from registry.models import Scope
from runtime.authoring import drafting
from runtime.authoring.admin.base import OnPackage
from runtime.authoring.models import DraftTest
from runtime.authoring.selectors.draft_tests import draft_tests, report_of
from runtime.authoring.services import testing
from workspaces.admin.base import UnlistedAdmin
from workspaces.admin.operations import Operation
from workspaces.models import Permission, User

MAX_EDITED_FILES = 50
MAX_EDITED_BYTES = 256 * 1024


def _code(label: str, rows: int = 14, **options: Any) -> forms.CharField:
    widget = forms.Textarea({"rows": rows, "spellcheck": "false", "style": "font-family: monospace"})
    return forms.CharField(label=label, strip=False, widget=widget, **options)


def _typed(text: str) -> str:
    """Browsers send every line end as CRLF."""
    return text.replace("\r\n", "\n")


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


class EditSource(OnPackage):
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


class TestDraft(OnPackage):
    title, icon, needs = "Test", "science", Permission.EDIT_PACKAGE
    explanation = "The draft runs for real, with the package's secrets and hosts."

    def prepare(self) -> None:
        actions = bundles.manifest_of(self.row.draft_id).actions
        self.fields["action"] = forms.ChoiceField(choices=[(action.id, action.id) for action in actions])
        self.fields["arguments"] = _code("Arguments, as JSON", 6, initial="{}")

    def perform(self, **given: Any) -> str:
        testing.request_test(self.row, given["action"], jsontext.loads(given["arguments"].encode()), actor=self.actor)
        return "The test has started. The package's page links to its outcome."


@admin.register(DraftTest)
class DraftTestAdmin(UnlistedAdmin):
    list_display = ["__str__", "code", "state", "created_at"]
    search_fields = ["bundle__package__name"]
    fields = ["code", "action", "state", "created_at", "outcome"]
    empty_text = "Open a package, and test its draft."

    def visible_to(self, person: User) -> QuerySet[Any]:
        return draft_tests(person).select_related("bundle__package").defer("bundle__manifest")

    def code(self, test: DraftTest) -> str:
        return str(test.bundle)

    def state(self, test: DraftTest) -> str:
        return badge(test.status)

    def outcome(self, test: DraftTest) -> str:
        report = report_of(test.pk, DraftTest.objects.all())
        return "None yet." if report.open else render_to_string("authoring/test.html", {"report": report})
