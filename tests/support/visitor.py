"""A person in front of the pages, without a browser: Django's test client, on the running stack's database."""

import itertools
import re

from django.test import Client

_addresses = (f"2001:db8:{number:x}::1" for number in itertools.count(1))


def visitor(space=None):
    """Signed in as the person of `space`, if there is one. Each has its own address, and so its own rate limits."""
    client = Client(HTTP_HOST="127.0.0.1", REMOTE_ADDR=next(_addresses))
    if space:
        client.force_login(space.person)
    return client


def text_of(response):
    return " ".join(response.content.decode().split())


def shown_once(response):
    return re.search(r'id="secret".*?>([^<]+)</code>', text_of(response))[1]
