"""Writing from the admin site: a button leads to a form, and the form calls a service."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from django import forms
from django.contrib import messages
from django.contrib.admin.utils import unquote
from django.db import transaction
from django.db.models import QuerySet
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.template.response import TemplateResponse
from django.urls import reverse
from django.utils.text import slugify
from unfold import widgets
from unfold.decorators import action
from unfold.enums import ActionVariant

from foundation.admin_base import ReadOnlyAdmin
from foundation.errors import Refusal
from workspaces.actors import Actor
from workspaces.models import Permission, User, Workspace
from workspaces.permissions import can, workspaces_of, workspaces_where

_LOOKS = {
    forms.TextInput: widgets.UnfoldAdminTextInputWidget,
    forms.EmailInput: widgets.UnfoldAdminEmailInputWidget,
    forms.NumberInput: widgets.UnfoldAdminIntegerFieldWidget,
    forms.Textarea: widgets.UnfoldAdminTextareaWidget,
    forms.CheckboxInput: widgets.UnfoldBooleanWidget,
    forms.Select: widgets.UnfoldAdminSelectWidget,
    forms.SelectMultiple: widgets.UnfoldAdminCheckboxSelectMultipleWidget,
}


@dataclass(frozen=True)
class ShownOnce:
    """A secret for the person to copy. It is in this one response, and is kept nowhere."""

    message: str
    secret: str


class Operation(forms.Form):
    """`row` is the object on whose page the button is, or None on a list."""

    title: ClassVar[str]
    explanation: ClassVar[str] = ""
    icon: ClassVar[str | None] = None
    dangerous: ClassVar[bool] = False
    needs: ClassVar[Permission | None] = None

    def __init__(self, data: Any, *, initial: dict[str, Any], person: User, row: Any) -> None:
        super().__init__(data, initial=initial, label_suffix="")
        self.person, self.actor, self.row = person, Actor.of(person), row
        self.prepare()
        for field in self.fields.values():
            if look := _LOOKS.get(type(field.widget)):
                plain: Any = field.widget
                field.widget = look(attrs=plain.attrs)
                field.widget.is_required = field.required
                if hasattr(plain, "choices"):
                    field.widget.choices = plain.choices

    @classmethod
    def offered(cls, person: User, row: Any) -> bool:
        """Whether to show the button. Whether the change is permitted is the service's to say."""
        if cls.needs is None:
            return True
        return cls.workspaces(person).exists() if row is None else can(person, cls.needs, row)

    @classmethod
    def workspaces(cls, person: User) -> QuerySet[Workspace]:
        return (workspaces_where(person, cls.needs) if cls.needs else workspaces_of(person)).order_by("name")

    def prepare(self) -> None:
        """Add the fields that depend on the person or the row."""

    def ask_for_workspace(self) -> None:
        self.fields["workspace"] = forms.ModelChoiceField(self.workspaces(self.person), empty_label=None)
        self.order_fields(["workspace"])

    def perform(self, **given: Any) -> str | ShownOnce:
        """Call the service with the cleaned fields, and say what was done."""
        raise NotImplementedError


class Operations(ReadOnlyAdmin):
    list_operations: Sequence[type[Operation]] = ()
    row_operations: Sequence[type[Operation]] = ()

    def __init_subclass__(cls) -> None:
        for declared, offered in (("list_operations", "actions_list"), ("row_operations", "actions_detail")):
            if declared in vars(cls):
                views = {f"do_{operation.__name__.lower()}": _view_for(operation) for operation in vars(cls)[declared]}
                for name, view in views.items():
                    setattr(cls, name, view)
                setattr(cls, offered, [*vars(cls).get(offered, ()), *views])

    def get_actions_list(self, request: HttpRequest) -> list[Any]:
        return _offered(super().get_actions_list(request), request.user, None)

    def get_actions_detail(self, request: HttpRequest, object_id: Any) -> list[Any]:
        buttons = super().get_actions_detail(request, object_id)
        row = buttons and self.get_object(request, unquote(object_id))
        return _offered(buttons, request.user, row) if row else []

    def operate(self, request: Any, operation: type[Operation], object_id: str | None) -> HttpResponse:
        row = self.get_object(request, unquote(object_id)) if object_id else None
        if object_id and row is None:
            raise Http404
        posted = request.POST if request.method == "POST" else None
        form = operation(posted, initial=request.GET.dict(), person=request.user, row=row)
        back = reverse(f"admin:{self.opts.app_label}_{self.opts.model_name}_changelist")
        outcome = None
        if form.is_valid():
            try:
                with transaction.atomic():
                    outcome = form.perform(**form.cleaned_data)
            except Refusal as refusal:
                form.add_error(None, refusal.message)
        if isinstance(outcome, str):
            messages.success(request, outcome)
            return redirect(back)
        context = {
            "title": operation.title,
            "form": form,
            "row": row and self.heading(row),
            "shown": outcome,
            "back": back,
        }
        return self.page(request, "workspaces/operation.html", context)

    def page(self, request: HttpRequest, template: str, context: dict[str, Any]) -> HttpResponse:
        return TemplateResponse(request, template, {**self.admin_site.each_context(request), **context})


def _offered(buttons: list[Any], person: Any, row: Any) -> list[Any]:
    return [it for it in buttons if getattr(it.method, "operation", Operation).offered(person, row)]


def _view_for(operation: type[Operation]) -> Callable[..., HttpResponse]:
    def view(admin: Operations, request: HttpRequest, object_id: str | None = None) -> HttpResponse:
        return admin.operate(request, operation, object_id)

    variant = ActionVariant.DANGER if operation.dangerous else ActionVariant.DEFAULT
    path = slugify(operation.title)
    button: Any = action(view, description=operation.title, url_path=path, icon=operation.icon, variant=variant)
    button.operation = operation
    return button
