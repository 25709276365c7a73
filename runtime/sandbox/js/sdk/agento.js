// "@agento/sdk". It is bundled with a tool, and takes zod and Effect from the author's own packages.

export { z } from "./zod.js";
export { Effect } from "./effect.js";

const KIND = Symbol.for("toolcrib.definition");
const USER_APPROVAL = "user-approval";

function demand(condition, message) {
  if (!condition) throw new TypeError(message);
}

export function defineTool(tool) {
  demand(typeof tool?.description === "string", "defineTool needs a description.");
  demand(tool.parameters?.["~standard"], "defineTool needs parameters: a zod schema, such as z.object({}).");
  demand(typeof tool.execute === "function", "defineTool needs an execute function.");
  return Object.freeze({ ...tool, [KIND]: "tool" });
}

export function defineSubsystem({ id, name = id, tools = {}, approvals = {} } = {}) {
  demand(id && typeof id === "string", "defineSubsystem needs an id.");
  for (const [key, tool] of Object.entries(tools)) demand(tool?.[KIND] === "tool", `tools.${key} is not from defineTool.`);
  // A slip here would leave a tool without its gate, so it is an error.
  for (const [key, gate] of Object.entries(approvals)) {
    demand(Object.hasOwn(tools, key), `approvals names "${key}", which is not among the subsystem's tools.`);
    demand(gate === USER_APPROVAL, `approvals.${key} must be "${USER_APPROVAL}".`);
  }
  return Object.freeze({ id, name, tools: { ...tools }, approvals: { ...approvals }, [KIND]: "subsystem" });
}
