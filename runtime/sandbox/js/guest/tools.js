// Runs and describes the exports of a `module` program: a default `Tool`, and the values of "@agento/sdk".

import { host } from "./host.js";
import { call, failure, finish, gateway, serialize } from "./program.js";

const DESCRIBE = "\0describe";
const KIND = Symbol.for("toolcrib.definition");
const RUN_EFFECT = Symbol.for("toolcrib.runEffect");
const EFFECT_MARKS = [Symbol.for("effect/Effect"), "~effect/Effect"];

/** A tool's action is its key in a subsystem or, if it is in none, the name that it is exported under. */
function catalogue(exported) {
  const tools = new Map();
  const values = Object.entries(exported);
  const subsystems = [...new Set(values.map(([, value]) => value))].filter((value) => value?.[KIND] === "subsystem");
  for (const subsystem of subsystems) {
    for (const [id, tool] of Object.entries(subsystem.tools)) {
      if (tools.has(id)) throw failure(null, `Two subsystems have a tool named "${id}".`);
      tools.set(id, tool);
    }
  }
  const placed = new Set(tools.values());
  for (const [id, tool] of values) {
    if (tool?.[KIND] !== "tool" || placed.has(tool)) continue;
    if (tools.has(id)) throw failure(null, `The export "${id}" has the name of a different tool in a subsystem.`);
    tools.set(id, tool);
  }
  return { tools, subsystems };
}

/** The host checks the schema first, and must not refuse what zod would take: flags and `trim()` are lost in it. */
function override({ zodSchema, jsonSchema }) {
  const checks = (zodSchema._zod.def.checks ?? []).map((check) => check._zod.def);
  const rewritten = checks.some(({ check }) => check === "overwrite");
  if (jsonSchema.type !== "string" || !(rewritten || checks.some(({ pattern }) => /[ims]/.test(pattern?.flags ?? "")))) return;
  for (const key of ["pattern", "allOf", ...(rewritten ? ["maxLength"] : [])]) delete jsonSchema[key];
}

function inputSchema(id, parameters) {
  const converter = parameters["~standard"].jsonSchema;
  if (!converter) throw failure(null, `The parameters of "${id}" can't give their JSON Schema: use zod 4.2 or later.`);
  try {
    return converter.input({ target: "draft-2020-12", libraryOptions: { unrepresentable: "any", override } });
  } catch (error) {
    throw failure(null, `The parameters of "${id}" have no JSON Schema: ${error.message}`);
  }
}

function describe(exported) {
  const { tools, subsystems } = catalogue(exported);
  // A gate holds for the tool, under whichever names it is offered.
  const gated = new Set(subsystems.flatMap(({ tools, approvals }) => Object.keys(approvals).map((id) => tools[id])));
  return {
    default: typeof exported.default === "function",
    tools: [...tools].map(([id, tool]) => ({
      id,
      description: tool.description,
      inputSchema: inputSchema(id, tool.parameters),
      approval: gated.has(tool),
    })),
  };
}

async function runDefined(tool, args, context) {
  const parsed = await tool.parameters["~standard"].validate(args);
  if (parsed.issues) {
    const where = (issue) => issue.path?.map((part) => `${part?.key ?? part}`).join(".") || "arguments";
    const issues = parsed.issues.map((issue) => `${where(issue)}: ${issue.message}`);
    throw failure(null, `The arguments are not valid: ${issues.join("; ")}`);
  }
  let value = await tool.execute(parsed.value, context);
  if (Object(value) === value && EFFECT_MARKS.some((mark) => mark in value)) {
    if (!globalThis[RUN_EFFECT]) throw failure(null, "The tool returned an Effect, but was bundled without its runner.");
    value = await globalThis[RUN_EFFECT](value);
  }
  finish(value ?? null);
}

async function runTool(tool, args, context, onIdle) {
  let text, given, twice;
  const delivered = new Promise((resolve) => (given = resolve));
  const result = (value) => {
    if (text !== undefined) throw (twice = failure("invalid_result", "The tool called ctx.result twice."));
    text = serialize(value);
    given();
  };
  await tool({ ...context, args, result });
  onIdle(() => {
    throw failure("no_result", "The tool ended without calling ctx.result.");
  });
  await delivered;
  if (twice) throw twice;
  host(["result", false], text);
}

export async function runModule(exported, onIdle) {
  const { action, params, context } = call();
  if (action === DESCRIBE) return finish(describe(exported));
  const shared = { ...context, action, call: gateway.call, secrets: gateway.secrets };
  const defined = catalogue(exported).tools.get(action);
  if (defined) return runDefined(defined, params, shared);
  if (typeof exported.default === "function") return runTool(exported.default, params, shared, onIdle);
  throw failure(null, `The module exports no tool named "${action}", and its default export is not a function.`);
}
