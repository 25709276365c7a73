"""The pages under /w/{slug}/."""

from django.urls import URLPattern

urlpatterns: list[URLPattern] = []
