// The Vercel AI SDK, guarded. A call that needs approval becomes a `tool-approval-request`.
import { AsyncLocalStorage } from "node:async_hooks";

import { asSchema, type ModelMessage, type Tool, type ToolSet } from "ai";

import { asksUser, type Conversation, throwIfRefused } from "./conversation.js";
import { SaysoError } from "./errors.js";
import type { Verdict } from "./verdicts.js";

interface Options {
  toolCallId: string;
  messages: ModelMessage[];
}

// An agent that runs inside a tool gets its "user" messages from a model.
const insideTool = new AsyncLocalStorage<true>();

/** The same tools, each of which runs only when the Guard allows it. The user's words are read from the messages. */
export function guardTools<T extends ToolSet>(tools: T, chat: Conversation): T {
  return Object.fromEntries(Object.entries(tools).map(([name, tool]) => [name, guardTool(name, tool, chat)])) as T;
}

function guardTool(name: string, tool: Tool, chat: Conversation): Tool {
  const { execute, needsApproval } = tool;
  if (!execute) {
    throw new SaysoError(`${name} has no execute function, so sayso cannot stop it; add it outside guardTools`);
  }

  let declared: Promise<void> | undefined;
  async function declare(): Promise<void> {
    const description = typeof tool.description === "string" ? tool.description : undefined;
    await chat.declare([{ name, description, inputSchema: await asSchema(tool.inputSchema).jsonSchema }]);
  }

  async function check(input: unknown, { toolCallId, messages }: Options): Promise<Verdict> {
    await (declared ??= declare());
    if (!insideTool.getStore()) await chat.channel.call("follow", { turns: userTurns(messages) });
    return chat.channel.decide("check", { id: toolCallId, tool: name, arguments: input });
  }

  async function admit(input: unknown, options: Options): Promise<void> {
    await check(input, options);
    await passOnAnswers(chat, options.messages);
    throwIfRefused(await chat.authorize({ id: options.toolCallId, name, arguments: input }));
  }

  async function* results(input: unknown, options: Options): AsyncGenerator<unknown> {
    await admit(input, options);
    const outputs = async function* () {
      const result = execute!.call(tool, input, options as never);
      yield* Symbol.asyncIterator in Object(result) ? (result as AsyncIterable<unknown>) : [result];
    };
    const iterator = outputs();
    try {
      for (;;) {
        const step = await insideTool.run(true, () => iterator.next()).catch(async (error) => {
          throw await chat.fail(options.toolCallId, error);
        });
        if (step.done) return;
        yield await chat.observe(options.toolCallId, step.value);
      }
    } finally {
      await iterator.return();
    }
  }

  async function lastResult(input: unknown, options: Options): Promise<unknown> {
    let last: unknown;
    for await (last of results(input, options));
    return last;
  }

  return {
    ...tool,
    async needsApproval(input: unknown, options: Options) {
      // On resuming, the SDK asks again, and discards the answer unless the call still needs one.
      if (answers(options.messages).has(options.toolCallId)) return true;
      if (asksUser(await check(input, options)) && !chat.approver) return true;
      return typeof needsApproval === "function" ? needsApproval(input, options as never) : (needsApproval ?? false);
    },
    execute: execute.constructor.name === "AsyncGeneratorFunction" ? results : lastResult,
  } as Tool;
}

function userTurns(messages: ModelMessage[]): { text: string }[] {
  return messages.flatMap(({ role, content }) => {
    if (role !== "user") return [];
    if (typeof content === "string") return { text: content };
    return { text: content.flatMap((part) => (part.type === "text" ? part.text : [])).join("\n") };
  });
}

/** The user's answers to approval requests, by call id. The first for a call stands, as in the SDK. */
function answers(messages: ModelMessage[]): Map<string, boolean> {
  const calls = new Map<string, string>();
  const approved = new Map<string, boolean>();
  for (const { content } of messages) {
    for (const part of typeof content === "string" ? [] : content) {
      if (part.type === "tool-approval-request") calls.set(part.approvalId, part.toolCallId);
      if (part.type !== "tool-approval-response") continue;
      const callId = calls.get(part.approvalId);
      if (callId !== undefined && !approved.has(callId)) approved.set(callId, part.approved === true);
    }
  }
  return approved;
}

async function passOnAnswers(chat: Conversation, messages: ModelMessage[]): Promise<void> {
  const given = answers(messages);
  if (given.size === 0) return;
  for (const { id, callId } of await chat.waiting()) {
    if (given.has(callId)) await chat.channel.call("confirm", { id, answer: given.get(callId), by: "ai-sdk" });
  }
}
