import base64
import email
import json

import pytest

from foundation.errors import Invalid
from registry.formats.openapi.description import Description
from registry.formats.openapi.importing import convert
from tests.support.authoring import built, outcome, result

LIST, MAP = ["blue", "black"], {"R": 100, "G": 200}


@pytest.fixture(autouse=True)
def loopback(monkeypatch):
    monkeypatch.setenv("TOOLCRIB_EGRESS_ALLOW", "127.0.0.1/32")


def imported(paths, base_url="https://api.example.com", version="3.1.0", only=(), tags=(), **keys):
    described = Description.load("api.json", json.dumps({"openapi": version, "paths": paths, **keys}).encode())
    return convert(described, "api", base_url, only=only, tags=tags)


@pytest.fixture
def send(upstream):
    """Imports one operation, calls it, and gives the request that the API received."""

    def send(arguments, path="/x", method="post", secrets=None, root=None, **operation):
        made = imported({path: {method: {"operationId": "op", **operation}}}, f"{upstream.url}/v1/", **root or {})
        upstream.reply = lambda request: {}
        result(built(made.files), "op", arguments, secrets)
        return upstream.received[-1]

    return send


def body(media_type, **media):
    return {"requestBody": {"content": {media_type: media}}}


# The expected texts are those of the specification's table of style examples.
@pytest.mark.parametrize(
    ("place", "style", "explode", "expected"),
    [
        ("path", None, None, ["blue", "blue,black", "R,100,G,200"]),
        ("path", "simple", True, ["blue", "blue,black", "R=100,G=200"]),
        ("path", "label", False, [".blue", ".blue,black", ".R,100,G,200"]),
        ("path", "label", True, [".blue", ".blue.black", ".R=100.G=200"]),
        ("path", "matrix", False, [";color=blue", ";color=blue,black", ";color=R,100,G,200"]),
        ("path", "matrix", True, [";color=blue", ";color=blue;color=black", ";R=100;G=200"]),
        ("query", None, None, ["color=blue", "color=blue&color=black", "R=100&G=200"]),
        ("query", "form", False, ["color=blue", "color=blue,black", "color=R,100,G,200"]),
        ("query", "spaceDelimited", False, [None, "color=blue%20black", "color=R%20100%20G%20200"]),
        ("query", "pipeDelimited", False, [None, "color=blue%7Cblack", "color=R%7C100%7CG%7C200"]),
        ("query", "deepObject", True, [None, None, "color%5BR%5D=100&color%5BG%5D=200"]),
        ("header", None, None, ["blue", "blue,black", "R,100,G,200"]),
        ("header", "simple", True, ["blue", "blue,black", "R=100,G=200"]),
    ],
)
def test_parameters_are_encoded_by_their_style(send, place, style, explode, expected):
    parameter = {"name": "color", "in": place, "style": style, "explode": explode}
    for value, text in zip(["blue", LIST, MAP], expected, strict=True):
        if text:
            seen = send({"color": value}, "/x/{color}" if place == "path" else "/x", parameters=[parameter])
            assert (seen.headers["color"] if place == "header" else seen.path[len("/v1/x/") :]) == text


def test_a_value_stays_in_its_place(send):
    parameters = [
        {"name": "id", "in": "path"},
        {"name": "id", "in": "query"},
        {"name": "raw", "in": "query", "allowReserved": True},
        {"name": "where", "in": "query", "content": {"application/json": {}}},
        {"name": "constructor", "in": "query"},
        {"name": "theme", "in": "cookie"},
    ]
    arguments = {"id": "../a?b#é", "query_id": 2**63 + 1, "raw": "a/b&c=d", "where": {"a": 1}, "theme": "a; b"}
    seen = send(arguments, "/x/{id}?beta=true", parameters=parameters)
    query = f"beta=true&id={2**63 + 1}&raw=a/b%26c%3Dd&where=%7B%22a%22%3A1%7D"
    assert (seen.path, seen.headers["cookie"]) == (f"/v1/x/..%2Fa%3Fb%23%C3%A9?{query}", "theme=a%3B%20b")


@pytest.mark.parametrize("value", ["..", ".", ""])
def test_a_path_parameter_cant_reach_another_route(upstream, value):
    package = built(imported({"/users/{id}/keys": {"delete": {"operationId": "op"}}}, upstream.url).files)
    assert "another path" in outcome(package, "op", {"id": value}).failure.message
    assert upstream.received == []


def test_json_form_and_raw_bodies(send):
    seen = send({"body": {"a": [1, None]}}, **body("application/merge-patch+json"))
    assert (seen.headers["content-type"], seen.json()) == ("application/merge-patch+json", {"a": [1, None]})
    form = body("application/x-www-form-urlencoded", encoding={"deep": {"style": "deepObject", "explode": True}})
    seen = send({"body": {"a b": "c&d", "list": [1, 2], "object": {"x": 1}, "deep": {"k": "v"}}}, **form)
    assert seen.body == b"a%20b=c%26d&list=1&list=2&object=%7B%22x%22%3A1%7D&deep%5Bk%5D=v"
    assert send({"body": "AP8="}, **body("application/octet-stream")).body == b"\0\xff"
    assert send({"body": "<a>é</a>"}, **body("application/xml")).body == "<a>é</a>".encode()


def test_a_multipart_body(send):
    schema = {"properties": {"file": {"type": "string", "format": "binary"}}}
    seen = send(
        {"body": {"file": "AP8=", "tags": ["a", "b"], "meta": {"x": 1}}}, **body("multipart/form-data", schema=schema)
    )
    message = email.message_from_bytes(f"Content-Type: {seen.headers['content-type']}\r\n\r\n".encode() + seen.body)
    parts = [
        (p.get_param("name", header="content-disposition"), p.get_payload(decode=True)) for p in message.get_payload()
    ]
    assert parts == [("file", b"\0\xff"), ("tags", b"a"), ("tags", b"b"), ("meta", b'{"x":1}')]


SCHEMES = {
    "key": {"type": "apiKey", "in": "header", "name": "X-Key"},
    "login": {"type": "http", "scheme": "Basic"},
    "oauth": {"type": "oauth2"},
    "tls": {"type": "mutualTLS"},
}


def test_the_first_alternative_whose_secrets_are_set_is_sent(send, upstream):
    root = {"components": {"securitySchemes": SCHEMES}, "security": [{name: []} for name in SCHEMES]}
    assert send({}, root=root, secrets={"key": "k-123456"}).headers["x-key"] == "k-123456"
    assert send({}, root=root, secrets={"oauth": "t-123456"}).headers["authorization"] == "Bearer t-123456"
    basic = send({}, root=root, secrets={"login": "ada:lovelace"}).headers["authorization"]
    assert basic == "Basic " + base64.b64encode(b"ada:lovelace").decode()
    assert "authorization" not in send({}, root=root, security=[]).headers
    package = built(imported({"/x": {"get": {}}}, upstream.url, **root).files)
    manifest = package.content.manifest
    assert ([secret.sealed for secret in manifest.secrets], manifest.hosts) == ([True] * 3, (upstream.host,))
    assert outcome(package, "get_x").failure.code == "secret_missing"


def test_the_apis_answer_is_the_result_and_its_refusal_a_failure(upstream):
    package = built(imported({"/x": {"get": {}, "put": {}}}, upstream.url).files)
    assert [action.read_only for action in package.content.manifest.actions] == [True, False]
    upstream.reply = lambda request: {"ok": False, "id": 2**63 + 1}
    assert result(package, "get_x") == {"ok": False, "id": 2**63 + 1}
    upstream.reply = lambda request: (404, "gone")
    assert outcome(package, "get_x").failure.message == 'The API answered 404: "gone"'


def test_openapi_3_0_schemas_become_json_schema(upstream):
    properties = {
        "id": {"type": "integer", "readOnly": True},
        "size": {"type": "number", "minimum": 0.5, "exclusiveMinimum": True, "nullable": True},
        "code": {"type": "string", "pattern": "(unclosed"},
        "child": {"$ref": "#/components/schemas/Node"},
    }
    components = {"schemas": {"Node": {"type": "object", "required": ["id", "size"], "properties": properties}}}
    operation = body("application/json", schema={"$ref": "#/components/schemas/Node"})
    made = imported({"/x": {"post": operation}}, upstream.url, "3.0.3", components=components)
    assert "code.pattern is not checked" in str(made.notes[0])
    package = built(made.files)
    assert result(package, "post_x", {"body": {"size": None, "child": {"size": 1}}})
    with pytest.raises(Invalid, match=r"arguments\.body\.child\.size"):
        result(package, "post_x", {"body": {"size": 1, "child": {"size": 0.5}}})


def test_whatever_is_left_out_is_listed_by_name():
    operations = {
        "fine": {},
        "remote": body("application/json", schema={"$ref": "other.yaml#/A"}),
        "mixed": body("multipart/mixed"),
        "certificate": {"security": [{"tls": []}]},
        "elsewhere": {"servers": [{"url": "https://files.example.com"}]},
        "stream": {"responses": {"200": {"content": {"text/event-stream": {}}}}},
        "broken": {"parameters": [{"$ref": "#/components/loop"}]},
    }
    paths = {f"/{name}": {"post": {"operationId": name, **keys}} for name, keys in operations.items()}
    components = {"securitySchemes": SCHEMES, "loop": {"$ref": "#/components/loop"}}
    made = imported(paths, components=components, webhooks={"ping": {}})
    assert [remark.name for remark in made.unsupported] == [*list(operations)[1:], "webhook ping"]
    assert "- stream: it answers only" in made.files["README.md"].decode()


def test_operations_are_chosen_by_id_or_tag():
    paths = {f"/{name}": {"get": {"operationId": name, "tags": [name[0]]}} for name in ("a1", "a2", "b1", "c/1")}

    def ids(**choice):
        return [action["id"] for action in json.loads(imported(paths, **choice).files["manifest.json"])["actions"]]

    assert (ids(only=["*1"]), ids(only=["b1"], tags=["a"])) == (["a1", "b1", "c_1"], ["a1", "a2", "b1"])
    with pytest.raises(Invalid, match='No operation is "a3"'):
        ids(only=["a3"])


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"swagger": "2.0"}, "Swagger 2.0"),
        ({"version": "4.0.0"}, "only OpenAPI 3.0 and 3.1"),
        ({"base_url": None, "servers": [{"url": "/api"}]}, "Give --base-url"),
        ({"base_url": "https://ada:pw@api.example.com"}, "user name"),
    ],
)
def test_a_file_that_cant_be_imported_says_why(keys, cause):
    with pytest.raises(Invalid, match=cause):
        imported({"/x": {"get": {}}}, **keys)
