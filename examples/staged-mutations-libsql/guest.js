// These three speak libSQL's HTTP protocol (Hrana over HTTP, version 2), for text, integers and null.
function encode(value) {
  if (value === null) return { type: "null" };
  return { type: typeof value === "string" ? "text" : "integer", value: String(value) };
}

function decode({ type, value }) {
  return type === "null" ? null : type === "integer" ? Number(value) : value;
}

/** Runs each [sql, ...args] in order, in one request, and returns the rows of the last. */
async function run(...statements) {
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
  if (!Array.isArray(results)) throw new Error("storage_api_url is not the address of a libSQL server");
  const failed = results.find((result) => result.type === "error");
  if (failed) throw new Error(`The database refused: ${failed.error.message}`);
  const { cols, rows } = results[statements.length - 1].response.result;
  return rows.map((row) => Object.fromEntries(cols.map(({ name }, index) => [name, decode(row[index])])));
}

const { action, params, context } = input.request;
const workspace = context.workspaceId;

// Longer than a call's wall time, so a claim can lapse only once its call has ended.
const LEASE_SECONDS = 60;
const TABLE = `CREATE TABLE IF NOT EXISTS mutations (
  workspace_id TEXT NOT NULL, id TEXT NOT NULL, status TEXT NOT NULL DEFAULT 'staged',
  kind TEXT NOT NULL, preview TEXT NOT NULL, request TEXT NOT NULL, reply TEXT,
  staged_at INTEGER NOT NULL, claimed_by TEXT, claimed_until INTEGER NOT NULL DEFAULT 0,
  PRIMARY KEY (workspace_id, id))`;
const THIS_ONE = "workspace_id = ? AND id = ?";
const UNCLAIMED = "status = 'staged' AND claimed_until <= unixepoch()";

const query = (...statement) => run([TABLE], statement);

// An id ends with the hash of what was staged, so approving an id approves those very bytes.
async function hashOf({ kind, preview, request }) {
  const digest = await crypto.subtle.digest("SHA-256", new TextEncoder().encode(JSON.stringify([kind, preview, request])));
  return [...new Uint8Array(digest).slice(0, 16)].map((byte) => byte.toString(16).padStart(2, "0")).join("");
}

async function load() {
  const [row] = await query(`SELECT * FROM mutations WHERE ${THIS_ONE}`, workspace, params.id);
  if (!row) throw new Error("There is no such change");
  if (!row.id.endsWith(`.${await hashOf(row)}`)) throw new Error("The stored change was altered after it was staged");
  return row;
}

function shown({ id, status, kind, preview, request, reply }) {
  return { id, status, kind, preview: JSON.parse(preview), request: JSON.parse(request), reply };
}

async function stage() {
  const row = { kind: params.kind, preview: JSON.stringify(params.preview), request: JSON.stringify(params.request) };
  const [staged] = await query(
    "INSERT INTO mutations (workspace_id, id, kind, preview, request, staged_at) VALUES (?, ?, ?, ?, ?, unixepoch()) RETURNING *",
    workspace, `${context.callId}.${await hashOf(row)}`, row.kind, row.preview, row.request,
  );
  return shown(staged);
}

async function list() {
  const rows = await query(
    "SELECT * FROM mutations WHERE workspace_id = ? AND status = ? ORDER BY staged_at, id LIMIT ?",
    workspace, params.status ?? "staged", params.limit ?? 50,
  );
  return { mutations: rows.map(shown) };
}

async function commit() {
  const row = await load();
  if (row.status === "committed") return shown(row);
  if (row.status === "discarded") throw new Error("This change was discarded");
  const url = `${gateway.secrets.get("provider_api_url").replace(/\/+$/, "")}/${row.kind}`;
  const authorization = `Bearer ${gateway.secrets.get("provider_api_token")}`;
  const [claimed] = await query(
    `UPDATE mutations SET claimed_by = ?, claimed_until = unixepoch() + ? WHERE ${THIS_ONE} AND ${UNCLAIMED} RETURNING id`,
    context.callId, LEASE_SECONDS, workspace, row.id,
  );
  if (!claimed) throw new Error("Another commit holds this change. Try again when its lease has ended");
  // The key belongs to the change, not the call: a commit after a lost one is a repeat to the provider.
  const response = await fetch(url, {
    method: "POST",
    headers: { authorization, "content-type": "application/json", "idempotency-key": `${workspace}.${row.id}` },
    body: row.request,
  });
  const reply = await response.text();
  const ours = [`WHERE ${THIS_ONE} AND claimed_by = ? RETURNING *`, workspace, row.id, context.callId];
  if (!response.ok) {
    // After a server error the change may have been made, so the claim is left to lapse.
    if (response.status < 500) await query(`UPDATE mutations SET claimed_until = 0 ${ours[0]}`, ...ours.slice(1));
    throw new Error(`The provider answered ${response.status}: ${reply.slice(0, 500)}`);
  }
  const [committed] = await query(`UPDATE mutations SET status = 'committed', reply = ? ${ours[0]}`, reply, ...ours.slice(1));
  return shown(committed);
}

async function discard() {
  const [row] = await query(
    `UPDATE mutations SET status = 'discarded' WHERE ${THIS_ONE} AND ${UNCLAIMED} RETURNING *`,
    workspace, params.id,
  );
  if (!row) throw new Error("There is no such staged change, or a commit holds it");
  return shown(row);
}

const actions = { stage, list, commit, discard, show: async () => shown(await load()) };
return { ok: true, data: await actions[action.replace("mutation.", "")]() };
