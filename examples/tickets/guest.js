const { action, params, context } = input.request;
const tickets = `${gateway.secrets.get("desk_url").replace(/\/+$/, "")}/projects/${params.project}/tickets`;

async function desk(path, options = {}) {
  // The token is sealed: this code holds only a handle, which the host replaces on the way out.
  const headers = { authorization: `Bearer ${gateway.secrets.get("desk_token")}`, ...options.headers };
  const response = await fetch(tickets + path, { ...options, headers });
  if (!response.ok) return { ok: false, error: `The help desk answered ${response.status}.` };
  return { ok: true, data: await response.json() };
}

switch (action) {
  case "search":
    return desk(`?${new URLSearchParams({ q: params.text ?? "" })}`);
  case "get":
    return desk(`/${params.number}`);
  case "comment":
    return desk(`/${params.number}/comments`, {
      method: "POST",
      headers: { "content-type": "application/json", "idempotency-key": context.callId },
      body: JSON.stringify({ text: params.text }),
    });
}
