"""Keeps generated requests harmless. Schemathesis loads this in an environment of its own."""

import schemathesis


@schemathesis.hook
def before_call(context, case, **_):
    if isinstance(case.body, dict) and case.path.endswith("/calls/") and isinstance(case.body.get("tool"), str):
        case.body["tool"] = "pkg:demo:run"  # A built-in tool could be given source to run.
    if isinstance(case.query, dict) and "wait" in case.query:
        case.query["wait"] = 0
