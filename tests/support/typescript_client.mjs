// Calls tools through an official TypeScript client, and prints the results. Its argument is JSON:
// { sdk: "v1" | "legacy" | "auto", command or url, root, calls: [[name, arguments]] }
const { sdk, command, url, root, calls } = JSON.parse(process.argv[2]);

const v1 = (path) => import(`@modelcontextprotocol/sdk/${path}.js`);
const { Client } = await (sdk === "v1" ? v1("client/index") : import("@modelcontextprotocol/client"));
const { StdioClientTransport } = await (sdk === "v1" ? v1("client/stdio") : import("@modelcontextprotocol/client/stdio"));
const { StreamableHTTPClientTransport } = await (sdk === "v1" ? v1("client/streamableHttp") : import("@modelcontextprotocol/client"));
const schemas = sdk === "v1" && (await v1("types"));

const capabilities = { elicitation: { form: {} }, sampling: {}, ...(root && { roots: {} }) };
const client = new Client({ name: "test", version: "1" }, { capabilities, versionNegotiation: { mode: sdk } });
const dialogs = [];
client.setRequestHandler(schemas ? schemas.ElicitRequestSchema : "elicitation/create", ({ params }) => {
  dialogs.push(params.message);
  return { action: "accept", content: { answer: "once" } };
});
client.setRequestHandler(schemas ? schemas.CreateMessageRequestSchema : "sampling/createMessage", () => ({
  role: "assistant",
  model: "scripted",
  content: { type: "text", text: "A scripted sample." },
}));
if (root) {
  client.setRequestHandler(schemas ? schemas.ListRootsRequestSchema : "roots/list", () => ({ roots: [{ uri: root }] }));
}

await client.connect(
  url
    ? new StreamableHTTPClientTransport(new URL(url))
    : new StdioClientTransport({ command: command[0], args: command.slice(1), env: process.env }),
);
const { tools } = await client.listTools();
const results = [];
for (const [name, args] of calls) {
  results.push(await client.callTool({ name, arguments: args }));
}
await client.close();
console.log(JSON.stringify({ tools, results, dialogs }));
