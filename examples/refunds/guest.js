const { action, params, context } = input.request;

async function shop(method, path, body) {
  const response = await fetch(`${gateway.secrets.get("shop_url").replace(/\/+$/, "")}/orders/${params.order}${path}`, {
    method,
    headers: {
      authorization: `Bearer ${gateway.secrets.get("shop_token")}`,
      "content-type": "application/json",
      // The call's id never changes, so the shop can tell a repeat from a second refund.
      "idempotency-key": context.callId,
    },
    body: body && JSON.stringify(body),
  });
  if (!response.ok) return { ok: false, error: `The shop answered ${response.status}: ${await response.text()}` };
  return { ok: true, data: await response.json() };
}

switch (action) {
  case "quote": {
    const share = params.daysSincePurchase <= 30 ? 1 : params.daysSincePurchase <= 90 ? 0.5 : 0;
    return { ok: true, data: { amount: Math.round(params.price * share * 100) / 100 } };
  }
  case "order.get":
    return shop("GET", "");
  case "pay":
    return shop("POST", "/refunds", { amount: params.amount });
  case "order.cancel":
    return {
      ok: true,
      userInputRequest: {
        title: `Cancel order ${params.order}`,
        summary: "The customer will be sent the reason that you give.",
        input: {
          kind: "free_text",
          label: "Reason",
          submit: { followup: { capability: "pkg:refunds:order.cancel.commit", params, textParam: "reason" } },
        },
      },
    };
  case "order.cancel.commit":
    return shop("POST", "/cancellation", { reason: params.reason });
}
