"""Tags and filters of the shared frame: `{% load pages %}`."""

from typing import Any

from django import template
from django.template.loader_tags import BLOCK_CONTEXT_KEY

from foundation import display, readable, stored
from toolcrib.pages import navigation

register = template.Library()

for _shown in (readable.revealed, readable.laid_out, readable.code, readable.difference, readable.gist):
    register.filter(_shown)
for _short in (display.badge, display.moment, display.duration, display.counted, stored.parsed):
    register.filter(_short)


@register.simple_tag(takes_context=True)
def sidebar(context: template.RequestContext) -> dict[str, Any]:
    request: Any = context.request
    return navigation.sidebar(request, request.user, context.get("slug"))


@register.simple_tag(takes_context=True)
def page_title(context: template.RequestContext) -> str:
    """The `title` block once more, for the heading: a template may name a block only once."""
    return context.render_context[BLOCK_CONTEXT_KEY].get_block("title").nodelist.render(context)
