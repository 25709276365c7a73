from django.conf import settings

from tests.support.browser import browser
from tests.support.visitor import visitor
from tests.support.workspace import package_body, refused

PAGE = "<!doctype html><title>no</title><script>document.title = 'ran'; localStorage.seen ??= location.host</script>"
READ = "url => fetch(url, { credentials: 'include', mode: 'no-cors' }).then(() => 'sent', () => 'blocked')"


def test_each_package_has_an_origin_that_reaches_nothing_else(space, upstream):
    member = space.member("member")
    for name in ("one", "two"):
        space.post("packages/", package_body(package=name) | {"uiAssets": {"index.html": PAGE}})
        space.post(f"packages/{name}/publish/")
    session = visitor(member).cookies[settings.SESSION_COOKIE_NAME]
    with browser() as chromium:
        context = chromium.new_context()
        context.add_cookies([{"name": session.key, "value": session.value, "url": space.url}])
        one, two = context.new_page(), context.new_page()
        ticket = member.post("packages/one/ui/")["url"]
        sent = one.goto(ticket).request.all_headers()
        two.goto(member.post("packages/two/ui/")["url"])
        assert one.title() == "ran"
        assert session.value not in sent["cookie"]
        assert one.evaluate("document.cookie") == ""
        assert one.evaluate("localStorage.seen") != two.evaluate("localStorage.seen")
        targets = [one.url, two.url, f"{space.url}/admin/", upstream.url]
        assert [one.evaluate(READ, url) for url in targets] == ["sent", "blocked", "blocked", "blocked"]
        assert upstream.received == []
        assert two.goto(one.url + "admin/").status == 404
        stranger = chromium.new_context().new_page()
        assert [stranger.goto(url).status for url in (one.url, ticket)] == [403, 403]
        space.put("packages/one/scope/", {"scope": "private"})
        assert one.reload().status == 404
    with refused(404):
        member.post("packages/one/ui/")
