"""This app's routes."""

from django.urls import path

from foundation.routing import API, routes
from workspaces.api import agents, members, tokens, workspaces

urlpatterns = [
    path(API + "me/", workspaces.Me.as_view()),
    path(API + "invitations/accept/", members.AcceptInvitation.as_view()),
    routes({"workspaces": workspaces.Workspaces}, under=API),
    routes(
        {
            "members": members.Members,
            "invitations": members.Invitations,
            "agents": agents.Agents,
            "tokens": tokens.Tokens,
        }
    ),
]
