"""The pages under /accounts/, in a browser."""

import re
import time
from base64 import b32decode

import pytest
from cryptography.hazmat.primitives.hashes import SHA1
from cryptography.hazmat.primitives.twofactor.totp import TOTP

from tests.support.browser import faults_of


@pytest.mark.parametrize("small", [False, True])
def test_axe_finds_no_serious_fault_on_the_pages_of_an_account(space, browse, small):
    """From an invitation to signing in with a second factor."""
    page, faults, email = browse(None, narrow=small, dark=small), [], f"{space.workspace}@example.com"
    password = "correct horse battery staple"

    def look(path=None):
        if path:
            page.goto(path)
        faults.extend(faults_of(page))

    def send(**fields):
        for name, value in fields.items():
            page.locator(f"[name={name}]").fill(value)
        with page.expect_navigation():
            page.locator("main form button").first.click()

    look("/accounts/signup/")
    look(space.post("invitations/", {"email": email, "roles": ["member"]})["link"])
    send(password=password, again=password)
    for path in ("password/change", "3rdparty", "2fa", "2fa/totp/activate"):
        look(f"/accounts/{path}/")
    assert "/reauthenticate/" in page.url
    send(password=password)
    look()
    secret = b32decode(re.search(r"\b[A-Z2-7]{32}\b", page.content())[0])
    send(code=TOTP(secret, 6, SHA1(), 30).generate(time.time()).decode())
    assert page.url.endswith("/recovery-codes/")
    look()
    for path in ("2fa", "2fa/totp/deactivate", "logout"):
        look(f"/accounts/{path}/")
    send()
    page.goto("/accounts/login/")
    send(login=email, password="wrong")
    look()
    send(login=email, password=password)
    assert "/2fa/authenticate/" in page.url
    look()
    assert not faults, "\n".join(map(str, faults))
