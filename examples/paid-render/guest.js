const { action, params, context } = input.request;
const renders = `${gateway.secrets.get("render_url").replace(/\/+$/, "")}/renders`;
const headers = { authorization: `Bearer ${gateway.secrets.get("render_token")}`, "content-type": "application/json" };

const response =
  action === "render.start"
    ? await fetch(renders, {
        method: "POST",
        headers: { ...headers, "idempotency-key": context.callId },
        body: JSON.stringify(params),
      })
    : await fetch(`${renders}/${encodeURIComponent(params.taskId)}`, { headers });

if (!response.ok) return { ok: false, error: `The provider answered ${response.status}` };
return { ok: true, data: await response.json() };
