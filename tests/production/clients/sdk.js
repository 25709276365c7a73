// node sdk.js RELEASE URL TOKEN TOOL: lists, calls TOOL, waits for its approval, and prints what it saw.
const [release, url, token, tool] = process.argv.slice(2);
const { Client, StreamableHTTPClientTransport } =
  release === "1"
    ? {
        ...(await import("@modelcontextprotocol/sdk/client/index.js")),
        ...(await import("@modelcontextprotocol/sdk/client/streamableHttp.js")),
      }
    : await import("@modelcontextprotocol/client");

const client = new Client({ name: "test", version: "1" }, release === "1" ? {} : { versionNegotiation: { mode: "auto" } });
const requestInit = { headers: { Authorization: `Bearer ${token}` } };
const transport = new StreamableHTTPClientTransport(new URL(url), { requestInit });
await client.connect(transport);
const { tools } = await client.listTools();
const first = (await client.callTool({ name: tool, arguments: { n: 7 } })).structuredContent;
const last = await client.callTool({ name: "gateway_calls_get", arguments: { callId: first.callId, wait: 45 } });
const revision = transport.protocolVersion;
console.log(JSON.stringify({ revision, tools: tools.map(({ name }) => name), first, last: last.structuredContent }));
await client.close();
