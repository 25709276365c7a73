import { defineSubsystem, defineTool, Effect, z } from "@agento/sdk";

const CENTS_PER_KG = { standard: 120, express: 310 };

const parcel = z
  .object({
    kg: z.number().positive().max(30).describe("Weight in kilograms"),
    service: z.enum(["standard", "express"]).default("standard"),
  })
  .refine(({ kg, service }) => service !== "express" || kg <= 10, "Express parcels weigh at most 10 kg");

const price = ({ kg, service }: z.output<typeof parcel>) => 450 + Math.ceil(kg) * CENTS_PER_KG[service];

const quote = defineTool({
  description: "Price a parcel, in cents.",
  parameters: parcel,
  execute: async (given) => ({ service: given.service, cents: price(given) }),
});

const label = defineTool({
  description: "Issue a shipping label, unless the parcel costs more than the given limit.",
  parameters: z.object({ parcel, maxCents: z.int().positive() }),
  execute: ({ parcel, maxCents }, { callId }) =>
    Effect.gen(function* () {
      const cents = price(parcel);
      if (cents > maxCents) return yield* Effect.fail(new Error(`It costs ${cents} cents, which is over the limit.`));
      return { label: `LBL-${callId}`, cents };
    }),
});

export const shipping = defineSubsystem({
  id: "com.example.shipping",
  name: "Shipping",
  tools: { quote, issue_label: label },
  approvals: { issue_label: "user-approval" },
});
