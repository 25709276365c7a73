/** What the sandbox offers every JavaScript and TypeScript tool, besides the web's standard globals. */
declare const gateway: {
  readonly secrets: {
    /** A declared secret's value or, for a sealed one, a handle to put in a request's header. */
    get(name: string): string;
  };
  /** Calls a built-in tool that the action declares. */
  call<Result = unknown>(tool: string, args?: object): Promise<Result>;
};

declare module "@ctx/script-sdk" {
  export interface CallContext {
    readonly action: string;
    readonly workspaceId: string;
    readonly callId: string;
    readonly secrets: typeof gateway.secrets;
    readonly call: typeof gateway.call;
  }

  export interface Context<Args = unknown, Result = unknown> extends CallContext {
    /** Integers beyond `Number.MAX_SAFE_INTEGER` arrive as `bigint`. */
    readonly args: Args;
    /** Gives the call its result. Call it exactly once. */
    result(value: Result): void;
  }

  export type Tool<Args = unknown, Result = unknown> = (ctx: Context<Args, Result>) => void | Promise<void>;
}
