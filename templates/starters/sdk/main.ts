import { defineTool, z } from "@agento/sdk";

export const greet = defineTool({
  description: "Greet someone by name.",
  parameters: z.object({
    name: z.string().max(100).describe("Whom to greet"),
    salutation: z.string().default("Hello"),
  }),
  execute: async ({ name, salutation }) => ({ greeting: `${salutation}, ${name}!` }),
});
