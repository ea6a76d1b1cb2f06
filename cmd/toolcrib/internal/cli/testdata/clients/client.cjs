// Calls toolcrib serve with a TypeScript SDK: client.cjs v1|legacy|modern URL TOKEN CONFIG
const [era, url, token, config] = process.argv.slice(2);
const load = require("module").createRequire(process.env.TOOLCRIB_MCP_NODE_MODULES + "/");
const modules = era === "v1"
  ? ["sdk/client/index.js", "sdk/client/streamableHttp.js", "sdk/client/stdio.js", "sdk/types.js"]
  : ["client", "client/stdio"];
const sdk = Object.assign({}, ...modules.map((name) => load("@modelcontextprotocol/" + name)));

async function use(transport) {
  const options = { capabilities: { elicitation: {} } };
  if (era === "modern") options.versionNegotiation = { mode: "auto" };
  const client = new sdk.Client({ name: "typescript", version: "1" }, options);
  const seen = [];
  client.setRequestHandler(era === "v1" ? sdk.ElicitRequestSchema : "elicitation/create", async () => {
    seen.push("asked");
    return { action: "accept", content: {} };
  });
  await client.connect(transport);
  if (era === "modern" && client.getNegotiatedProtocolVersion() !== "2026-07-28") throw new Error("it fell back to a handshake");
  const call = async (name, args) => (await client.callTool({ name, arguments: args })).content[0].text;
  seen.push((await client.listTools()).tools.map((tool) => tool.name).join());
  seen.push(await call("echo", { text: "héllo" }));
  seen.push((await call("echo", {})).split(":")[0]);
  seen.push(await call("erase", {}));
  seen.push((await client.readResource({ uri: "note://tea" })).contents[0].text);
  seen.push((await client.getPrompt({ name: "greet", arguments: { who: "Ada" } })).messages[0].content.text);
  await client.close();
  console.log(seen.join("|"));
}

(async () => {
  await use(new sdk.StreamableHTTPClientTransport(new URL(url), { requestInit: { headers: { Authorization: "Bearer " + token } } }));
  await use(new sdk.StdioClientTransport({ command: "toolcrib", args: ["serve", "-c", config], env: process.env }));
})();
