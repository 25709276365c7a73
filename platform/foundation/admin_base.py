"""The admin site's default: a model can be looked at, by those who may see it, and not written."""

from functools import partial
from typing import Any

from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.utils.text import capfirst
from unfold.admin import ModelAdmin


class ReadOnlyAdmin(ModelAdmin):
    """A plain admin form would write around the services, and so around their checks and events."""

    show_full_result_count = False
    ordering = ["-pk"]
    list_per_page = 50
    compressed_fields = True
    empty_text = ""
    """The next step, shown when the list is empty."""

    def visible_to(self, person: Any) -> QuerySet[Any]:
        raise NotImplementedError

    def heading(self, row: Any) -> str:
        """What the row's pages call it."""
        return str(row)

    def when_empty(self, person: Any) -> str:
        return self.empty_text

    def get_changelist_instance(self, request: HttpRequest) -> Any:
        listed = super().get_changelist_instance(request)
        listed.empty_text = partial(self.when_empty, request.user)
        return listed

    def changelist_view(self, request: HttpRequest, extra_context: dict[str, Any] | None = None) -> HttpResponse:
        return super().changelist_view(
            request, {"title": capfirst(self.opts.verbose_name_plural)} | (extra_context or {})
        )

    def render_change_form(self, request: Any, context: dict[str, Any], *args: Any, **options: Any) -> HttpResponse:
        if row := context["original"]:
            context |= {"title": capfirst(self.opts.verbose_name_plural), "subtitle": self.heading(row)}
        return super().render_change_form(request, context, *args, **options)

    def get_queryset(self, request: HttpRequest) -> QuerySet[Any]:
        # Django asks several times for one page, and a query about permissions takes a while to put together.
        built = vars(request).setdefault("visible_rows", {})
        if self not in built:
            built[self] = self.visible_to(request.user)
        return built[self].all()

    def has_module_permission(self, request: HttpRequest) -> bool:
        return request.user.is_active

    def has_view_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return request.user.is_active

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False
