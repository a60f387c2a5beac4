// Written by `sayso init`, and removed by `sayso init --undo`.
// It hands OpenCode's events to `sayso hook opencode`. Whatever throws here stops the prompt, the call or the result.

import { execFile } from "node:child_process";

const sayso = {};

/** Longer than sayso's own deadline, so that its refusal is heard. */
const TIMEOUT = 60_000;

function hook(event) {
  return new Promise((resolve, reject) => {
    const options = { env: { ...process.env, ...sayso.env }, timeout: TIMEOUT, maxBuffer: Infinity };
    const child = execFile(sayso.program, ["hook", "opencode"], options, (error, stdout, stderr) =>
      error ? reject(new Error(stderr || `sayso could not check this: ${error.message}`)) : resolve(stdout),
    );
    // A sayso that has ended early says why in its status.
    child.stdin?.on("error", () => {}).end(JSON.stringify(event));
  }).then((text) => {
    const { hookSpecificOutput: answer = {}, reason, stopReason } = JSON.parse(text || "{}");
    const refusal = answer.permissionDecisionReason ?? reason ?? stopReason;
    if (refusal !== undefined) throw new Error(refusal);
    return answer;
  });
}

export const Sayso = async ({ client, directory }) => {
  const [sessions, commands, running] = [new Map(), new Map(), new Map()];
  let settings = {};

  async function begin(id) {
    const { data } = await client.session.get({ path: { id }, throwOnError: true });
    const session = { session_id: id, parent_agent_id: data.parentID, cwd: directory };
    if (!data.parentID) await hook({ hook_event_name: "SessionStart", ...session });
    return session;
  }

  async function send(name, id, fields) {
    if (!sessions.has(id)) sessions.set(id, await begin(id));
    return hook({ hook_event_name: name, ...sessions.get(id), ...fields });
  }

  /** An MCP tool is `SERVER_TOOL`, and either name may have underscores of its own. */
  function use(tool, callID, args) {
    const prefix = (server) => `${server.replace(/[^\w-]/g, "_")}_`;
    const servers = Object.keys(settings.mcp ?? {}).filter((server) => tool.startsWith(prefix(server)));
    const [name] = servers.sort((one, other) => other.length - one.length);
    const mcp_server = name && { name, tool_name: tool.slice(prefix(name).length) };
    return { tool_name: tool, tool_use_id: callID, tool_input: args ?? {}, mcp_server };
  }

  return {
    async config(config) {
      settings = config;
    },

    // A command's text comes with the output that it pulled in, unmarked. Only its template and arguments are the user's.
    async "command.execute.before"({ sessionID, command, arguments: prompt }) {
      commands.set(sessionID, { prompt, template: settings.command?.[command]?.template });
    },

    async "chat.message"({ sessionID }, { parts }) {
      const command = commands.get(sessionID);
      commands.delete(sessionID);
      const texts = parts.filter((part) => part.type === "text");
      const typed = command ? [] : texts.filter((part) => !part.synthetic);
      const join = (chosen) => chosen.map((part) => part.text).join("\n");
      const inserted = join(texts.filter((part) => !typed.includes(part)));
      await send("UserPromptSubmit", sessionID, { prompt: join(typed), inserted, ...command });
    },

    async "tool.execute.before"({ tool, sessionID, callID }, { args }) {
      const { updatedInput } = await send("PreToolUse", sessionID, use(tool, callID, args));
      // OpenCode goes on with this very object.
      if (updatedInput) Object.assign(args, updatedInput);
      running.set(callID, use(tool, callID, args));
    },

    async "tool.execute.after"({ tool, sessionID, callID, args }, result) {
      running.delete(callID);
      if (!result) return;
      const fields = { ...use(tool, callID, args), tool_response: result.output ?? result };
      const { updatedToolOutput: shown } = await send("PostToolUse", sessionID, fields);
      if (shown !== undefined) Object.assign(result, typeof shown === "string" ? { output: shown } : shown);
    },

    // OpenCode keeps a command as it ran. A model that saw the line that confines it would start to copy that.
    async "experimental.chat.messages.transform"(_, { messages }) {
      for (const { state } of messages.flatMap((message) => message.parts).filter((part) => part.tool === "bash")) {
        const command = state.input?.command?.replace?.(/^.* exec --ticket .*; exit\n/, "");
        if (command) state.input = { ...state.input, command };
      }
    },

    // A tool's error reaches no hook that could change it, but sayso still learns of it.
    async event({ event: { type, properties } }) {
      const part = type === "message.part.updated" && properties.part;
      const call = part?.state?.status === "error" && running.get(part.callID);
      if (!call) return;
      running.delete(part.callID);
      await send("PostToolUseFailure", part.sessionID, { ...call, error: part.state.error }).catch(console.error);
    },
  };
};
