declare module "@agento/sdk" {
  import type { CallContext } from "@ctx/script-sdk";
  import type { Effect as Program } from "effect/Effect";
  import type { output, ZodType } from "zod";

  export { z } from "zod";
  export { Effect } from "effect";

  export interface ToolDefinition<Parameters extends ZodType = ZodType, Result = unknown> {
    readonly description: string;
    readonly parameters: Parameters;
    /** An Effect must need no services: provide them first. */
    execute(args: output<Parameters>, context: CallContext): Result | Promise<Result> | Program<Result, unknown, never>;
  }

  export interface SubsystemDefinition<Tools extends Record<string, ToolDefinition<any, any>>> {
    readonly id: string;
    readonly name?: string;
    /** Each key is an action's id. */
    readonly tools: Tools;
    /** These tools ask a person before every call, whatever the grant says. */
    readonly approvals?: { readonly [Id in keyof NoInfer<Tools>]?: "user-approval" };
  }

  export function defineTool<Parameters extends ZodType, Result>(
    tool: ToolDefinition<Parameters, Result>,
  ): ToolDefinition<Parameters, Result>;

  export function defineSubsystem<Tools extends Record<string, ToolDefinition<any, any>>>(
    subsystem: SubsystemDefinition<Tools>,
  ): SubsystemDefinition<Tools>;
}
