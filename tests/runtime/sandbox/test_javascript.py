import json

import pytest

from runtime.sandbox import runner
from runtime.sandbox.types import BuiltinRefused, Secret
from tests.runtime.sandbox.support import failure, problems, program, result, run


def test_a_body_sees_its_request():
    seen = result("javascript", "return input.request", {"a": 1}, workspace_id="w", call_id="c")
    assert seen == {"action": "act", "params": {"a": 1}, "context": {"workspaceId": "w", "callId": "c"}}


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("return {ok: true, data: [1]}", [1]),
        ("return {ok: true, data: undefined}", None),
        ("return {ok: true, other: 1}", {"ok": True, "other": 1}),
        ("return null", None),
        ("total = 0; return total // no declaration, and no last newline", 0),
        ("\ufeffconst a = `x\r\ny`\r\nreturn a", "x\ny"),
    ],
)
def test_what_a_body_returns_is_its_result(source, expected):
    assert result("javascript", source) == expected


def test_a_body_can_ask_a_person():
    outcome = run("javascript", "return {ok: true, userInputRequest: {title: 'Sure?'}}")
    assert (outcome.result, json.loads(outcome.input_request)) == (None, {"title": "Sure?"})


@pytest.mark.parametrize(
    ("source", "code", "message"),
    [
        ("return {ok: false, error: 'no stock'}", "tool_error", "no stock"),
        ("return {ok: false, error: {message: 'no stock'}}", "tool_error", "no stock"),
        ("throw {status: 4}", "tool_error", "{ status: 4 }"),
        ("1 + 1", "no_result", "returned nothing"),
        ("await new Promise(() => {})", "no_result", "nothing can settle"),
        ("const a = {}; a.a = a; return a", "invalid_result", "circular"),
        ("return () => 1", "invalid_result", "function"),
        ("throw Object.assign(new Error('lie'), {code: 'cpu_exceeded'})", "tool_error", "lie"),
        ("throw Object.assign(new Error('lie'), {code: 'egress_denied'})", "tool_error", "lie"),
        ("await new Promise(() => setTimeout(() => { throw new Error('late') }))", "tool_error", "late"),
        ("await new Promise(async () => { throw new Error('lost') })", "tool_error", "lost"),
    ],
)
def test_a_body_fails_with_the_cause(source, code, message):
    failed = failure("javascript", source)
    assert failed.code == code
    assert message in failed.message


def test_a_body_imports_other_files():
    files = {
        "main.ts": (
            'import { twice } from "./lib/a.js";\nconst n: number = (await import("./b")).default;\nreturn twice(n);'
        ),
        "lib/a.ts": (
            'import data from "../data.json" with { type: "json" };\nexport const twice = (n: number) => n * data.by;'
        ),
        "b.js": "export default 21",
        "data.json": '{"by": 2}',
    }
    assert problems("javascript", files) == []
    assert result("javascript", files) == 42


TYPED = """import type { Tool } from "@ctx/script-sdk";
import { check } from "./lib/check";

interface Args {
  n: number;
  name?: string;
}
enum Size { Small, Large }

const tool: Tool<Args, object> = async (ctx) => {
  const settings = { a: 1, b: 2, c: { d: 3, e: 4 } };

  // n is checked twice
  if (ctx.args.n === 1) throw new Error("n");
  if (ctx.args.n === 2)
    throw new Error("n");
  check(ctx.args.n as number);
  ctx.result({ size: Size.Large, settings });
};
export default tool;
"""
CHECK = (
    "type N = number;\n\nclass Box { constructor(private n: N) {} }\n"
    "export function check(n: N): void {\n\n  if (n === 3) (null as any).x;\n}"
)


def test_a_typescript_tool_runs():
    assert result("module", {"main.ts": TYPED, "lib/check.ts": CHECK}, {"n": 0})["size"] == 1


@pytest.mark.parametrize(("n", "place"), [(1, ("main.ts", 14)), (2, ("main.ts", 16)), (3, ("lib/check.ts", 6))])
def test_an_error_names_the_line_of_the_typescript(n, place):
    failed = failure("module", {"main.ts": TYPED, "lib/check.ts": CHECK}, {"n": n})
    assert (failed.file, failed.line) == place


def test_an_error_names_the_line_of_a_body():
    failed = failure("javascript", "const a = 1;\n\nnew URL('nonsense');\n")
    assert (failed.file, failed.line, failed.message) == ("main.js", 3, "TypeError: Invalid URL: nonsense")


@pytest.mark.parametrize(
    ("body", "code"),
    [
        ("", "no_result"),
        ("ctx.result(1); ctx.result(2)", "invalid_result"),
        ("ctx.result(1); try { ctx.result(2) } catch {}", "invalid_result"),
        ("ctx.result()", "invalid_result"),
        ("ctx.result(1); throw new Error('after')", "tool_error"),
    ],
)
def test_a_tool_needs_exactly_one_result(body, code):
    assert failure("module", f"export default (ctx) => {{ {body} }}").code == code


def test_a_tool_may_give_its_result_later():
    assert result("module", "export default (ctx) => void setTimeout(ctx.result, 1, 'late')") == "late"


def test_a_plain_tool_is_described():
    described = json.loads(runner.describe(program("module", "export default () => {}")).result)
    assert described == {"default": True, "tools": []}


@pytest.mark.parametrize(
    ("kind", "source"),
    [
        ("javascript", "return await gateway.call(input.request.params.tool, {n: 1})"),
        ("module", "export default async (ctx) => ctx.result(await ctx.call(ctx.args.tool, {n: 1}))"),
        (
            "python",
            "import gateway, json, sys\nprint(json.dumps(gateway.call(json.load(sys.stdin)['tool'], {'n': 1})))",
        ),
    ],
)
def test_built_in_tools_are_called_through_the_host(kind, source):
    def builtin(name, arguments):
        if name != "clock":
            raise BuiltinRefused(f"{name} is not declared")
        return b'{"got":%b}' % arguments

    assert result(kind, source, {"tool": "clock"}, call_builtin=builtin) == {"got": {"n": 1}}
    assert "vault is not declared" in failure(kind, source, {"tool": "vault"}, call_builtin=builtin).message
    assert "no built-in tools" in failure(kind, source, {"tool": "clock"}).message


def test_validation_lists_every_problem_with_its_line():
    files = {
        "main.ts": (
            'import a from "./a";\nimport fs from "node:fs";\nimport "./b.js";\nimport "./gone";\n'
            "export default [a, fs];"
        ),
        "a.ts": "type A = {\n  a: 1\n}\nconst x: = 3;\nexport default x;",
        "b.js": 'import "left-pad";\n\nlet = = 1',
        "unused.js": "not even JavaScript",
    }
    found = problems("module", files)
    assert [problem.split(" ")[0] for problem in found] == ["a.ts:4:", "b.js:1:", "b.js:3:", "main.ts:2:", "main.ts:4:"]
    assert '"node:fs"' in found[3]


def test_validation_finds_a_missing_export():
    (found,) = problems(
        "module", {"main.js": 'import { b } from "./a.js"; export default b', "a.js": "export const a = 1"}
    )
    assert "'b'" in found


@pytest.mark.parametrize(
    ("kind", "source"),
    [("module", "for (;;); export default 1"), ("javascript", "}}; for (;;); {{"), ("node", "for (;;);")],
)
def test_validation_runs_nothing(kind, source):
    assert problems(kind, source) == []


def test_validation_is_not_fooled_by_text():
    source = (
        """// import "a"\nconst s = 'import("b")', r = /from "c"/, t = `require("d") ${`import "e"`}`; """
        """export default s"""
    )
    assert problems("module", source) == []


@pytest.mark.parametrize(
    "files",
    [
        {"main.js": "[" * 200_000},
        {"main.ts": "[" * 200_000},
        {"main.js": "export default 1".encode("utf-16")},
        {"main.js": b"//" + b" " * 2**23},
    ],
    ids=["deep", "deep-typescript", "utf-16", "huge"],
)
def test_a_source_that_cant_be_compiled_is_refused(files):
    assert problems("module", files)
    assert failure("module", files).code == "tool_error"


def test_a_secret_read_at_the_top_level_is_read_again_in_each_call():
    source = "const key = gateway.secrets.get('key'); export default (ctx) => ctx.result(key.length)"
    for size in (7, 8, 9, 10):
        outcome = run("module", source, secrets={"key": Secret("k" * size)})
        assert (outcome.result, outcome.secrets_read) == (str(size).encode(), ("key",))
