"""Making an agent that can author packages."""

from django.db import transaction

from registry.grants.definitions import read_all, require_granting
from registry.grants.models import Mode
from registry.grants.services import add_grants
from runtime.authoring.builtin_tools import MANAGEMENT_TOOLS
from workspaces.actors import Actor
from workspaces.models import Permission, Subject, Workspace
from workspaces.permissions import authorize
from workspaces.services.agents import create_agent
from workspaces.services.tokens import issue_token


@transaction.atomic
def create_authoring_agent(workspace: Workspace, name: str, *, actor: Actor) -> tuple[Subject, str]:
    """The agent and its token. Its grants are `allow`: the tools that need a person ask by themselves."""
    authorize(actor, Permission.CREATE_PACKAGE, workspace)
    agent = create_agent(workspace, name, actor=actor)
    wanted = read_all(workspace, [{"tool": tool, "mode": Mode.ALLOW} for tool in MANAGEMENT_TOOLS], actor)
    require_granting([terms.tool for terms in wanted], actor)
    add_grants(agent, wanted, actor=actor)
    return agent, issue_token(agent, actor=actor)[1]
