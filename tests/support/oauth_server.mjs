// A real authorisation server (oidc-provider) and an MCP server that takes its tokens, both on loopback.
// The argument is JSON options. It prints one line with both addresses; GET /seen on the MCP server says what happened.

import { once } from "node:events";
import { createServer } from "node:http";

import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
import Provider, { errors } from "oidc-provider";

const EXCHANGE = "urn:ietf:params:oauth:grant-type:token-exchange";
const SCOPES = ["mail:read", "mail:write"];
const options = JSON.parse(process.argv[2]);
const { lifetime = 3600, exchange = false, registration = true, clients = [], metadata = {}, accounts = {} } = options;

async function listen() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  return [server, `http://127.0.0.1:${server.address().port}`];
}

const [issuerServer, issuer] = await listen();
const [mailServer, origin] = await listen();
const resource = `${origin}/mcp`;
const seen = { grants: [], requests: [], revoked: 0 };

// The MCP server looks its tokens up; every other audience gets a JWT.
const resourceServer = (audience) => ({
  audience,
  scope: SCOPES.join(" "),
  accessTokenTTL: lifetime,
  accessTokenFormat: audience === resource ? "opaque" : "jwt",
});

const provider = new Provider(issuer, {
  clients,
  scopes: ["openid", "offline_access"],
  claims: { email: ["email", "email_verified"], groups: ["groups"] },
  findAccount: (_, sub) => ({ accountId: sub, claims: () => ({ sub, ...accounts[sub] }) }),
  cookies: { keys: ["for tests only"] },
  extraTokenClaims: (ctx) => ({ groups: [`${ctx.oidc.client.clientId}-team`] }),
  features: {
    clientCredentials: { enabled: true },
    registration: { enabled: registration },
    revocation: { enabled: true },
    resourceIndicators: { enabled: true, getResourceServerInfo: (_, indicator) => resourceServer(indicator) },
  },
});
provider.on("grant.success", (ctx) => seen.grants.push(ctx.oidc.params.grant_type));
provider.on("grant.revoked", () => seen.revoked++);

// oidc-provider leaves RFC 8693 to this extension point.
async function exchangeToken(ctx) {
  const { subject_token, scope, resource: audience } = ctx.oidc.params;
  const subject = await provider.AccessToken.find(subject_token);
  if (!subject || exchange === "refuse") throw new errors.InvalidGrant("no exchange");
  if (!scope.split(" ").every((one) => subject.scopes.has(one))) throw new errors.InvalidScope("wider than granted");
  const token = new provider.AccessToken({ client: ctx.oidc.client, accountId: subject.accountId, scope });
  token.resourceServer = new provider.ResourceServer(audience, resourceServer(audience));
  ctx.body = { access_token: await token.save(), token_type: "Bearer", expires_in: token.expiration, scope };
}
if (exchange) provider.registerGrantType(EXCHANGE, exchangeToken, ["subject_token", "scope", "resource"]);
provider.use(async (ctx, next) => {
  await next();
  if (ctx.path.startsWith("/.well-known/") && ctx.body) Object.assign(ctx.body, options.issuerMetadata);
});
issuerServer.on("request", provider.callback());

const say = (text) => ({ content: [{ type: "text", text }] });

async function serveMail(request, response) {
  const chunks = await Array.fromAsync(request);
  const body = chunks.length > 0 ? JSON.parse(Buffer.concat(chunks)) : undefined;
  const bearer = request.headers.authorization?.replace("Bearer ", "");
  const token = bearer && (await provider.AccessToken.find(bearer));
  seen.requests.push({ what: body?.params?.name ?? body?.method, bearer, scope: token?.scope });
  if (token?.aud !== resource) {
    const challenge = `Bearer resource_metadata="${origin}/.well-known/oauth-protected-resource/mcp"`;
    return response.writeHead(401, { "www-authenticate": challenge }).end();
  }
  const server = new McpServer({ name: "mail", version: "1" });
  server.registerTool("list_emails", {}, () => say("No new mail."));
  server.registerTool("create_draft", {}, () => say("Drafted."));
  server.registerTool("get_status", {}, () => say(`You came with ${bearer}`));
  const transport = new StreamableHTTPServerTransport({ enableJsonResponse: true });
  await server.connect(transport);
  await transport.handleRequest(request, response, body);
}

mailServer.on("request", async (request, response) => {
  if (request.url === "/mcp") return serveMail(request, response);
  if (request.url === "/revoke-latest") await (await provider.AccessToken.find(seen.requests.at(-1).bearer)).destroy();
  const described = { resource, authorization_servers: [issuer], scopes_supported: SCOPES, ...metadata };
  response.end(JSON.stringify(request.url.startsWith("/.well-known/") ? described : seen));
});

console.log(JSON.stringify({ issuer, origin }));
process.stdin.resume().on("end", () => process.exit());
