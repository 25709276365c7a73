// The body of an async function. `action` says which action was called, and `params` fits its inputSchema.
const { action, params } = input.request;

if (action === "greet") return { ok: true, data: { greeting: `Hello, ${params.name}!` } };
return { ok: false, error: `Unknown action: ${action}` };
