"""This app's routes."""

from django.urls import path

from foundation.routing import API, WORKSPACE_API, routes
from workspaces.api import agents, groups, members, sessions, tokens, workspaces
from workspaces.signin.views import join

urlpatterns = [
    path("accounts/join/<str:code>/", join),
    path(API + "me/", workspaces.Me.as_view()),
    path(API + "invitations/accept/", members.AcceptInvitation.as_view()),
    routes({"workspaces": workspaces.Workspaces}, under=API),
    routes(
        {
            "members": members.Members,
            "invitations": members.Invitations,
            "agents": agents.Agents,
            "workflows": agents.Workflows,
            "groups": groups.Groups,
            "sessions": sessions.Sessions,
            "tokens": tokens.Tokens,
        }
    ),
    routes({"turns": sessions.Turns}, under=WORKSPACE_API + "sessions/<uuid:session_id>/"),
]
