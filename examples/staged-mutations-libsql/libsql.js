// A client for libSQL's HTTP protocol (Hrana over HTTP, version 2), for text, integers and null.

function encode(value) {
  if (value === null) return { type: "null" };
  return { type: typeof value === "string" ? "text" : "integer", value: String(value) };
}

function decode({ type, value }) {
  return type === "null" ? null : type === "integer" ? Number(value) : value;
}

/** Runs each [sql, ...args] in order, in one request, and returns the rows of the last. */
export async function run(...statements) {
  const requests = statements.map(([sql, ...args]) => ({
    type: "execute",
    stmt: { sql, args: args.map(encode), want_rows: true },
  }));
  const response = await fetch(`${gateway.secrets.get("storage_api_url").replace(/\/+$/, "")}/v2/pipeline`, {
    method: "POST",
    headers: { authorization: `Bearer ${gateway.secrets.get("storage_api_token")}`, "content-type": "application/json" },
    body: JSON.stringify({ baton: null, requests: [...requests, { type: "close" }] }),
  });
  if (!response.ok) throw new Error(`The database answered ${response.status}`);
  const { results } = await response.json();
  const failed = results.find((result) => result.type === "error");
  if (failed) throw new Error(`The database refused: ${failed.error.message}`);
  const { cols, rows } = results[statements.length - 1].response.result;
  return rows.map((row) => Object.fromEntries(cols.map(({ name }, index) => [name, decode(row[index])])));
}
