"""This app's routes."""

from django.urls import path

from foundation.routing import API, routes
from workspaces.api import agents, groups, members, sessions, tokens, workspaces

urlpatterns = [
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
            "sessions/<uuid:session_id>/turns": sessions.Turns,
            "tokens": tokens.Tokens,
        }
    ),
]
