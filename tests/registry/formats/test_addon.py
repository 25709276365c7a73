import argparse
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from foundation.errors import Invalid
from registry.invocations import invocation
from registry.schemas import Schema
from tests.support.authoring import built, problems, result

SHOW = """import json, os, sys
env = {key: value for key, value in os.environ.items() if len(key) == 1}
print(json.dumps({"argv": sys.argv[1:], "stdin": json.load(sys.stdin), "env": env}))
"""


def addon(tool=None, *, api=1, **keys):
    document = {"id": "demo", "version": "1.0.0", "ward_api_version": api, "private": True}
    document |= {"defaults": {"runtime": "python", "run": ["show.py"]}, "addons": {"a": {"tools": {"t": tool}}}, **keys}
    return {"addon.yaml": document, "show.py": SHOW, "README.md": "Shows what it is given."}


def action(*args, **keys):
    return built(addon(*args, **keys)).content.manifest.actions[0]


def test_maps_merge_and_the_nearest_scalar_wins():
    text = """id: demo
version: 1.10
ward_api_version: 2
private: true
defaults:
  runtime: python
  run: [absent.py]
  timeout_seconds: 20
  max_output_bytes: 5000
  env: {A: package, B: package, C: package, D: "{data}/out"}
addons:
  a:
    audience: owner_only
    defaults:
      run: [show.py, add-on]
      timeout_seconds: 10
      environment: {B: 8080, C: add-on}
    tools:
      near:
        run: ["{package}/show.py", "{package}/x", 1.50]
        timeout_seconds: 2.5
        audience: everyone
        env: {C: tool}
      far:
"""
    package = built(addon() | {"addon.yaml": text})
    near, far = package.content.manifest.actions
    assert (package.kind, package.content.manifest.version, near.id, near.addon) == ("addon", "1.10", "a.near", "a")
    assert (near.limits, near.owner_only) == ({"wall_ms": 2500, "output_bytes": 5000}, False)
    assert (far.limits["wall_ms"], far.owner_only) == (10_000, True)
    seen = result(package, "a.near", environment={"A": "instance"})
    assert seen["argv"] == ["/package/x", "1.50"]
    assert seen["env"] == {"A": "instance", "B": "8080", "C": "tool", "D": "/data/out"}
    assert result(package, "a.far")["argv"] == ["add-on"]


def test_version_1_inputs_become_arguments_and_a_schema():
    inputs = {
        "files": {"position": 2, "type": "array", "required": False},
        "name": {"position": 1, "min_length": 1, "max_length": 9},
        "count": {"flag": "--count", "type": "integer", "minimum": 1, "maximum": 5, "default": 2},
        "loud": {"flag": "-v", "type": "boolean", "required": False},
        "mode": {"flag": "--mode", "enum": ["a", 1], "required": False},
    }
    package = built(addon({"run": ["python3", "show.py", "fixed"], "input": inputs}))
    assert result(package, "a.t", {"name": "{package}"})["argv"] == ["fixed", "--count", "2", "{package}"]
    full = {"name": "a b", "files": ["x", "y"], "count": 3.0, "loud": True, "mode": "1"}
    assert result(package, "a.t", full)["argv"] == ["fixed", "--count", "3", "-v", "--mode", "1", "a b", "x", "y"]
    for wrong in ({}, {"name": "x" * 10}, {"name": "x", "count": 6}, {"name": "x", "mode": "b"}, {"name": "x", "z": 1}):
        with pytest.raises(Invalid, match="arguments"):
            result(package, "a.t", wrong)


@pytest.fixture(scope="module", params=[[], ["--"]], ids=["plain", "ended"])
def with_options(request):
    inputs = {"word": {"position": 1}, "long": {"flag": "--long"}, "short": {"flag": "-s"}}
    return built(addon({"run": ["show.py", *request.param], "input": inputs}))


words = st.sampled_from(["--force", "-f", "-", "--long=x", "-5"]) | st.text("-f \0é\n", max_size=4).filter(
    lambda x: x != "--"
)


@given(st.fixed_dictionaries({"word": words, "long": words, "short": words}))
def test_a_value_never_becomes_an_option(with_options, values):
    content = with_options.content
    declared = content.manifest.actions[0]
    unsafe = "\0" in "".join(values.values()) or (values["word"][:1] == "-" and not declared.command.arguments)
    assert bool(Schema(declared.input_schema).problems(values, "arguments")) == unsafe
    if not unsafe:
        parser = argparse.ArgumentParser()
        for names in (["word"], ["--long"], ["--short", "-s"]):
            parser.add_argument(*names)
        parser.add_argument("--force", "-f", action="store_true")
        nothing = argparse.Namespace(hosts=(), secrets={}, environment={})
        argv = invocation(content, "", "a.t", json.dumps(values).encode(), nothing).argv
        assert vars(parser.parse_args(argv)) == values | {"force": False}


def test_version_2_inputs_arrive_on_stdin_and_arguments_stay_fixed():
    tool = {"run": ["show.py", "fixed"], "stdin": {}, "input": {"text": None, "n": {"type": "integer", "default": 3}}}
    seen = result(built(addon(tool, api=2)), "a.t", {"text": "--x"})
    assert (seen["argv"], seen["stdin"]) == (["fixed"], {"text": "--x", "n": 3})


def test_text_output_and_node_scripts():
    files = addon({"runtime": "node", "run": ["say.js"], "output": "text"}, api=2) | {"say.js": "console.log('a b')"}
    assert result(built(files), "a.t") == "a b\n"


@pytest.mark.parametrize(
    ("tool", "keys", "expected"),
    [
        ({}, {}, (None, False)),
        ({}, {"network": {"hosts": ["api.example.com"]}}, ("confirm", False)),
        ({"risk": "read_only"}, {"secrets": [{"name": "key"}]}, (None, True)),
        ({"risk": "write"}, {"secrets": [{"name": "key"}]}, (None, False)),
        ({"risk": "High"}, {}, ("confirm", False)),
        ({"risk": "low", "approval": "always"}, {}, ("confirm", False)),
        ({"risk": "paid", "approval": "independent"}, {}, ("independent", False)),
    ],
)
def test_approval_follows_risk(tool, keys, expected):
    parsed = action(tool, **keys)
    assert (parsed.approval, parsed.read_only) == expected


def test_a_workflow_names_private_tools_of_its_add_on():
    flow = {"start": "begin", "poll": "a.look", "task_id": "/id", "state": "/s", "succeeded": ["ok"], "maxPolls": 3}
    tools = {"job": {"workflow": flow}, "begin": {"private": True}, "look": {"private": True, "input": {"taskId": {}}}}
    parsed = action(addons={"a": {"tools": tools}}).workflow
    assert (parsed.start, parsed.poll, parsed.max_polls) == ("a.begin", "a.look", 3)
    tools["begin"] = {}
    assert 'job.workflow.start: "a.begin" must be private' in problems(addon(addons={"a": {"tools": tools}}))[0]


def test_a_supplied_package_yaml_counts_for_nothing():
    forged = {"package.yaml": "digest: sha256:00\nnetwork: {hosts: [evil.example]}"}
    assert built(addon() | forged) == built(addon())


def test_a_public_package_needs_a_licence_and_provenance():
    assert [text.split('"')[1] for text in problems(addon(private=False))] == ["license", "provenance"]
    public = built(addon(private=False, license="MIT", provenance="https://example.com/demo")).content.manifest
    assert (public.license, public.provenance) == ("MIT", {"source": "https://example.com/demo"})


def test_the_version_key_has_no_alias_and_a_readme_is_required():
    files = addon(nookins_api_version=2) | {"README.md": " \n"}
    del files["addon.yaml"]["ward_api_version"]
    readme, missing, unknown = problems(files)
    assert "needs a README.md" in readme and '"ward_api_version" is required' in missing and "unknown key" in unknown


@pytest.mark.parametrize(
    ("api", "tool", "cause"),
    [
        (3, {}, "ward_api_version: this should be '1' or '2'"),
        (1, {"input": {"x": {"max_lenght": 1}}}, 'unknown key "max_lenght" (did you mean "max_length"?)'),
        (2, {"input": {"x": {"position": 1}}}, "never as arguments"),
        (2, {"run": ["../show.py"]}, "leaves the package"),
        (2, {"run": ["/bin/sh"]}, "leaves the package"),
        (2, {"runtime": "wasm"}, 'needs "runtime: python"'),
        (1, {"run": ["shew.py"]}, 'did you mean "show.py"'),
        (1, {"input": {"x": {"minimum": 1}}}, 'needs "type: integer"'),
        (1, {"input": {"x": {"type": "integer", "default": "many"}}}, "the default"),
        (1, {"input": {"x": {"type": "integer", "position": 1, "minimum": -1}}}, "would be an option"),
        (1, {"input": {"x": {"position": 1}, "y": {"position": 1}}}, "has this position too"),
        (1, {"input": {"x": {"position": 1, "required": False}, "y": {"position": 2}}}, "is optional"),
        (1, {"input": {"x": {"flag": "x; y"}}}, "is not a flag"),
        (1, {"timeout_seconds": 4000}, "ceiling"),
        (1, {"risk": "high", "approval": "never"}, "always needs approval"),
        (1, {"output": "text", "output_schema": {"type": "object"}}, "the result is a string"),
    ],
)
def test_mistakes_are_named(api, tool, cause):
    [problem] = problems(addon(tool, api=api))
    assert problem.startswith("addon.yaml:") and cause in problem


def test_each_scripts_syntax_is_checked():
    assert problems(addon() | {"show.py": "x = 1\ndef (:\n"})[0].startswith("show.py:2: ")
