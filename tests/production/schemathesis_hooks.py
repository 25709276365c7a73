"""Keeps generated requests harmless, and points half of them at real objects. Schemathesis loads this."""

import itertools
import json
import os

import schemathesis

REAL = json.loads(os.environ["REAL_OBJECTS"])
_turns = itertools.cycle([True, False])
_numbers = itertools.count()


@schemathesis.hook
def before_call(context, case, **_):
    if isinstance(case.body, dict) and case.path.endswith("/calls/") and isinstance(case.body.get("tool"), str):
        case.body["tool"] = "pkg:demo:run"  # A built-in tool could be given source to run.
    if isinstance(case.query, dict) and "wait" in case.query:
        case.query["wait"] = 0
    is_real = next(_turns) and case.method != "DELETE"
    if isinstance(case.body, dict) and isinstance(url := case.body.get("url"), str) and (is_real or "://" in url):
        case.body["url"] = f"{'json' if case.path.endswith('/channels/') else 'http'}://{REAL['loopback']}/{url}"
    if is_real and isinstance(case.body, dict) and case.path.endswith(("/packages/", "/packages/{id}/")):
        # A sound manifest, so that the generated files reach the later checks.
        name = "demo" if case.method == "PUT" else f"p{next(_numbers)}"
        case.body["manifest"] = {"packageId": name, "runtime": {"kind": "javascript"}, "actions": [{"id": "run"}]}
        case.body["runtime"] = {"kind": "javascript", "source": "return 1;"}
    if is_real:
        for values in (case.path_parameters, case.body):
            if isinstance(values, dict):
                values.update({key: REAL[key] for key in values.keys() & REAL.keys() if isinstance(values[key], str)})
        collection = case.path.partition("/{id}")[0].removeprefix("/api/v1/workspaces/{slug}/")
        if f"{collection}/" in REAL:
            case.path_parameters["id"] = REAL[f"{collection}/"]
