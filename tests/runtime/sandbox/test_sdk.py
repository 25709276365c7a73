"""Tools made with `defineTool`, bundled with the real zod and Effect."""

import json
import os
import shutil
import subprocess

import pytest

from runtime.sandbox import bundling, runner
from tests.runtime.sandbox.support import failure, problems, program, result
from tests.support.npm import node_modules

TOOLS = """import { defineSubsystem, defineTool, Effect, z } from "@agento/sdk";
import { lookUp } from "./stock";

export const count = defineTool({
  description: "Count stock",
  parameters: z.object({
    sku: z.string().describe("Article").refine((sku) => sku.startsWith("A"), "must start with A"),
    limit: z.number().optional().default(50),
  }),
  execute: async ({ sku, limit }) => ({ limit, found: lookUp(sku) }),
});

const order = defineTool({
  description: "Order stock",
  parameters: z.object({ n: z.number() }),
  execute: ({ n }) =>
    Effect.gen(function* () {
      yield* Effect.sleep("1 millis");
      if (n < 0) return yield* Effect.fail(new Error("too few"));
      return yield* Effect.promise(async () => n * 2);
    }),
});

export const shop = defineSubsystem({ id: "com.example.shop", name: "Shop",
  tools: { place_order: order }, approvals: { place_order: "user-approval" } });
"""
STOCK = (
    "export function lookUp(sku: string): number {\n\n"
    '  if (sku === "A0") throw new Error("discontinued");\n  return 3;\n}\n'
)


@pytest.fixture(scope="session")
def packages(node, pytestconfig):
    return node_modules(pytestconfig, "typescript@7.1.2")


@pytest.fixture(scope="session")
def project(packages, tmp_path_factory):
    folder = tmp_path_factory.mktemp("project")
    shutil.copytree(
        packages,
        folder / "node_modules",
        symlinks=True,
        copy_function=os.link if packages.stat().st_dev == folder.stat().st_dev else shutil.copy2,
    )
    (folder / "main.ts").write_text(TOOLS)
    (folder / "stock.ts").write_text(STOCK)
    return folder


@pytest.fixture(scope="session")
def shop(project):
    return bundling.bundle(project, "main.ts")


def test_only_npm_imports_need_bundling():
    assert bundling.needed({"main.ts": b'import "./a"', "a.ts": b'export { z } from "@agento/sdk"'}, "main.ts")
    assert not bundling.needed(
        {"main.ts": b'import type { Tool } from "@ctx/script-sdk"; import "./a"', "a.ts": b""}, "main.ts"
    )
    assert "toolcrib push" in problems("module", {"main.ts": TOOLS, "stock.ts": STOCK})[0]


def test_the_schemas_and_gates_are_derived_in_the_sandbox(shop):
    assert problems("module", shop) == []
    described = json.loads(runner.describe(program("module", shop)).result)
    order, count = described["tools"]
    assert (order["id"], order["approval"]) == ("place_order", True)
    assert (count["id"], count["approval"], count["description"]) == ("count", False, "Count stock")
    assert count["inputSchema"]["required"] == ["sku"]
    assert count["inputSchema"]["properties"] == {
        "sku": {"type": "string", "description": "Article"},
        "limit": {"type": "number", "default": 50},
    }


def test_zod_parses_the_arguments(shop):
    assert result("module", shop, {"sku": "A1"}, "count") == {"limit": 50, "found": 3}
    assert "sku: must start with A" in failure("module", shop, {"sku": "B1"}, "count").message
    assert 'no tool named "order"' in failure("module", shop, {}, "order").message


def test_an_effect_is_run(shop):
    assert result("module", shop, {"n": 2}, "place_order") == 4


def test_errors_name_the_authors_file_and_line(shop):
    thrown, failed = failure("module", shop, {"sku": "A0"}, "count"), failure("module", shop, {"n": -1}, "place_order")
    assert (thrown.message, thrown.file, thrown.line) == ("discontinued", "stock.ts", 3)
    assert (failed.message, failed.file, failed.line) == ("too few", "main.ts", 19)


def bundled(project, source):
    (project / "other.ts").write_text(source)
    return bundling.bundle(project, "other.ts")


def test_effect_imported_directly_runs_with_fresh_randomness(project):
    files = bundled(
        project,
        """import { defineTool, z } from "@agento/sdk"; import { Random } from "effect";
        export const roll = defineTool({ description: "", parameters: z.object({}), execute: () => Random.next });""",
    )
    assert len({result("module", files, {}, "roll") for _ in range(5)}) == 5


def test_a_gate_for_no_tool_is_an_error(project):
    files = bundled(
        project,
        (
            'import { defineSubsystem } from "@agento/sdk";\n'
            'export const s = defineSubsystem({ id: "s", approvals: { typo: "user-approval" } });'
        ),
    )
    failed = runner.describe(program("module", files)).failure
    assert ('"typo"' in failed.message, failed.file, failed.line) == (True, "other.ts", 2)
    assert b"zod" not in files[bundling.BUNDLE].replace(b"a zod schema", b"")


def test_a_bundle_holds_no_path_of_the_machine(project, shop):
    for data in shop.values():
        assert project.name.encode() not in data
        assert b"runtime/sandbox" not in data


def test_bundling_reports_problems(project, tmp_path):
    with pytest.raises(bundling.BundleFailed, match=r'other\.ts:2: Could not resolve "left-pad"'):
        bundled(project, '\nimport pad from "left-pad"; export default pad')
    with pytest.raises(bundling.BundleFailed, match="npm install"):
        bundling.bundle(tmp_path, "main.ts")


def test_the_declarations_type_the_tools(project):
    for name, text in bundling.declarations().items():
        (project / name).write_bytes(text)
    (project / "wrong.ts").write_text(
        'import type { Tool } from "@ctx/script-sdk";\nimport { defineTool, z } from "@agento/sdk";\n'
        "export const a: Tool<{ n: number }, string> = (ctx) => ctx.result(ctx.args.n);\n"
        'defineTool({ description: "", parameters: z.object({ n: z.number() }), execute: ({ n }) => n.trim() });'
    )
    options = ["--noEmit", "--strict", "--skipLibCheck", "--target", "es2023", "--module", "preserve"]
    command = ["node_modules/.bin/tsc", *options, "main.ts", "wrong.ts", *bundling.declarations()]
    said = subprocess.run(command, cwd=project, capture_output=True, text=True).stdout
    assert [line.split(",")[0] for line in said.splitlines()] == ["wrong.ts(3", "wrong.ts(4"]
