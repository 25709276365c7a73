"""Every route that Django serves. Each app lists its own."""

from allauth.account.decorators import secure_admin_login
from django.contrib import admin
from django.urls import include, path
from django.views.generic import RedirectView
from drf_spectacular.views import SpectacularJSONAPIView, SpectacularSwaggerView

from foundation.routing import API
from toolcrib import views

admin.site.login = secure_admin_login(admin.site.login)  # type: ignore[method-assign]

_APPS = [
    "workspaces",
    "registry.grants",
    "runtime.approvals",
    "runtime.calls",
    "runtime.jobs",
    "runtime.authoring",
    "audit",
    "toolcrib.pages",
]

urlpatterns = [
    path("", RedirectView.as_view(url="/admin/")),
    path("admin/", admin.site.urls),
    path(API + "schema/", SpectacularJSONAPIView.as_view(), name="schema"),
    path(API + "docs/", SpectacularSwaggerView.as_view()),
    *(path("", include(f"{app}.urls")) for app in _APPS),
    path("accounts/", include("allauth.urls")),
]

handler400 = views.bad_request
handler404 = views.not_found
handler500 = views.fault
