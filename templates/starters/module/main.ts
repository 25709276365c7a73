import type { Tool } from "@ctx/script-sdk";

const greet: Tool<{ name: string }, { greeting: string }> = (ctx) => {
  ctx.result({ greeting: `Hello, ${ctx.args.name}!` });
};

export default greet;
