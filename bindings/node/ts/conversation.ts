import { randomUUID } from "node:crypto";
import { setImmediate } from "node:timers/promises";

import { saysoProgram } from "./binaries.js";
import { checkCall, checkedOptions } from "./checks.js";
import { Block, isImage, type Plain, type ToolUse } from "./envelope.js";
import { ApprovalRequired, Denied, SaysoError } from "./errors.js";
import type { Guard } from "./guard.js";
import { type Channel, dump } from "./native.js";
import type { Answer, Question, ShellVerdict, Verdict } from "./verdicts.js";

/** Puts a question to a person, and gives the answer, or nothing to leave it waiting. */
export type Approver = (question: Question) => Answer | undefined | Promise<Answer | undefined>;

const HANDLE_PREFIX = "$sayso_";

/** A call to decide. With no `id`, it gets a new one. */
export interface Call {
  name: string;
  arguments: unknown;
  id?: string;
  server?: string;
}

/** What the application lets run. Each argument has a value, a list of values or `{ at_most: number }`. */
export interface Grant {
  tool: string;
  arguments: Record<string, unknown>;
  server?: string;
  uses?: number;
  lifetime?: "request" | "conversation";
}

/** The first half of `run`: the arguments to call the tool with (null for the call's own), or its result, or a question. */
type Start = { arguments: unknown } | { result: object } | (Verdict & { decision: "ask" });

export function throwIfRefused(verdict: Verdict): void {
  if (verdict.decision === "ask") throw new ApprovalRequired(verdict.message, verdict.question);
  if (verdict.decision !== "allow") throw new Denied(verdict.message);
}

/** Whether the verdict is a question for the conversation's own user, not a ticket for staff. */
export function asksUser(verdict: Verdict): verdict is Verdict & { decision: "ask"; question: { ticket: false } } {
  return verdict.decision === "ask" && !verdict.question.ticket;
}

function request(call: Call): object {
  checkCall(call);
  const { id, name, arguments: input, server } = call;
  return { id: id || randomUUID(), tool: name, arguments: input ?? {}, server };
}

function errorText(error: unknown): string {
  return error instanceof Error || typeof error === "string" ? String(error) : dump(error);
}

function toBlock(turn: Plain<"user"> | Block): Block {
  return turn instanceof Block ? turn : Block.user(turn);
}

/** The text to scan for a result, and how to read back what the scanner edited. */
function observation<T>(callId: string, result: T) {
  const json = typeof result !== "string";
  const read = (edited: string | null): T => (edited === null ? result : ((json ? JSON.parse(edited) : edited) as T));
  return { fields: { call_id: callId, json }, text: json ? dump(result) : result, read };
}

/** One conversation with the Guard. A method that may wait does so on the thread pool; its `Sync` twin runs on the calling thread. */
export class Conversation {
  readonly guard: Guard;
  readonly id: string;
  readonly approver: Approver | undefined;
  /** @internal */
  readonly channel: Channel;
  #folder: string | undefined;

  /** @internal */
  constructor(guard: Guard, channel: Channel, id: string, approver?: Approver) {
    this.guard = guard;
    this.channel = channel;
    this.id = id;
    this.approver = approver;
  }

  /**
   * Tells the Guard of a turn, and gives the block to send. Plain text is the user's own words.
   * A document comes back with its injected passages withheld. Only a user block can ask for anything.
   */
  async hear(turn: Plain<"user"> | Block): Promise<Block> {
    return Block.fromJSON(await this.channel.call("hear", { block: toBlock(turn) }));
  }

  hearSync(turn: Plain<"user"> | Block): Block {
    return Block.fromJSON(this.channel.callSync("hear", { block: toBlock(turn) }));
  }

  /** Describes tools, by definitions in MCP's or any provider's form. */
  async declare(tools: readonly object[], { server }: { server?: string } = {}): Promise<void> {
    await this.channel.call("declare", { tools, server });
  }

  declareSync(tools: readonly object[], { server }: { server?: string } = {}): void {
    this.channel.callSync("declare", { tools, server });
  }

  /** States facts that the application has authenticated, such as which customer this is. */
  async context(facts: object): Promise<void> {
    await this.channel.call("context", { facts });
  }

  /** States that calls of this kind may run. */
  async grant(grant: Grant): Promise<void> {
    await this.channel.call("grant", grant);
  }

  /** Decides a call, asking the approver if need be. An allowed call counts as made. */
  async authorize(call: Call): Promise<Verdict> {
    return this.#decide("admit", request(call));
  }

  /** Names the project in which shell commands will run. Call it before the first turn. */
  async workIn(folder: string): Promise<void> {
    await this.channel.call("work_in", { folder });
    this.#folder = folder;
  }

  /** Decides a shell command. Start an allowed one's `argv` in `folder`: it runs confined where that holds. */
  async authorizeShell(command: string, options: { folder?: string; id?: string } = {}): Promise<ShellVerdict> {
    const { folder = this.#folder ?? process.cwd(), id } = checkedOptions("authorizeShell", options, ["folder", "id"]);
    const call = request({ name: "Bash", arguments: { command }, id });
    return this.#decide<ShellVerdict>("admit", { ...call, shell: { folder, program: saysoProgram() } });
  }

  async #decide<T extends Verdict | Start = Verdict>(operation: "admit" | "start", fields: object): Promise<T> {
    const reply = await this.channel.decide<T>(operation, fields);
    const verdict: Verdict | Start = reply;
    if (!("decision" in verdict) || !asksUser(verdict) || !this.approver) return reply;
    const answer = await this.approver(verdict.question);
    if (answer !== undefined) await this.guard.answer(verdict.question.id, answer);
    return this.channel.decide<T>(operation, fields);
  }

  authorizeSync(call: Call): Verdict {
    const fields = request(call);
    const verdict = this.channel.decideSync("admit", fields);
    if (!asksUser(verdict) || !this.approver) return verdict;
    const answer = this.approver(verdict.question);
    if (answer instanceof Promise) throw new TypeError("the approver is async, so the call must be too");
    if (answer !== undefined) this.guard.answerSync(verdict.question.id, answer);
    return this.channel.decideSync("admit", fields);
  }

  /** Gives a call's result back for the model: the same value if it is clean, else JSON data with passages withheld. */
  async observe<T>(callId: string, result: T): Promise<T> {
    const { fields, text, read } = observation(callId, result);
    if (this.channel.observeAtOnce(callId, text, fields.json)) return result;
    return read(await this.channel.call("observe", fields, text));
  }

  observeSync<T>(callId: string, result: T): T {
    const { fields, text, read } = observation(callId, result);
    return read(this.channel.callSync("observe", fields, text));
  }

  /** Records that an allowed call failed. Gives the error to throw: itself, unless its text holds an injection. */
  async fail(callId: string, error: unknown): Promise<unknown> {
    const edited = await this.channel.call<string | null>("fail", { call_id: callId }, errorText(error));
    return edited === null ? error : new SaysoError(edited);
  }

  /** Gives a call's arguments with each handle's text in its place. Authorize and run the call with these. */
  async fill<T>(callId: string, input: T): Promise<T> {
    if (!dump(input ?? {}).includes(HANDLE_PREFIX)) return input;
    return this.channel.call("fill", { call_id: callId, arguments: input });
  }

  /** Gives the model's answer with its handles filled in, for the user. Keep the original in the history. */
  fillAnswer(answer: string): Promise<string> {
    return this.channel.call("fill_answer", {}, answer);
  }

  /** Gives the model's answer, for the user, with each link and image made inert that could carry data out. */
  defuse(answer: string): Promise<string> {
    return this.channel.call("defuse", {}, answer);
  }

  defuseSync(answer: string): string {
    return this.channel.callSync("defuse", {}, answer);
  }

  /** Runs a call of `Guard.readerTool`, and gives the reader's answer with handles for its strings. */
  read(input: unknown): Promise<unknown> {
    return this.channel.call("read", { arguments: input });
  }

  /**
   * Makes a tool function run only when the Guard allows it, and scans what it returns. Its first parameter is what
   * the model supplies. A call that does not run throws `Denied` or `ApprovalRequired`.
   */
  wrap<A extends unknown[], R>(name: string, tool: (...args: A) => R): (...args: A) => Promise<Awaited<R>> {
    if (typeof tool !== "function") throw new TypeError("wrap takes the tool's name, and then its function");
    return async (...args): Promise<Awaited<R>> => {
      if (args.length > 1 && typeof args[0] !== "object") {
        throw new TypeError(`${name} must take the model's arguments as one object, or only the first would be judged`);
      }
      // Nothing below may wait, and a loop of calls must not starve timers.
      await setImmediate();
      const id = randomUUID();
      const own = this.channel.admitAtOnce(id, name, args[0]);
      if (!own) {
        if (args.length > 0) args[0] = await this.fill(id, args[0]);
        throwIfRefused(await this.authorize({ id, name, arguments: args[0] }));
      }
      const chat = own ? new Conversation(this.guard, own, this.id) : this;
      return chat.observe(id, await chat.#invoke(id, () => tool(...args)));
    };
  }

  /**
   * Decides a call of one of `tools`, makes it, and gives its result. A refusal or a failure is a result too.
   * Throws `ApprovalRequired` if the call waits for an answer; run it again afterwards.
   */
  async run(call: ToolUse, tools: Record<string, (input: any) => unknown>): Promise<Block<"tool_data">> {
    checkCall(call);
    if (Array.isArray(tools)) throw new TypeError("give the tools by name, as in { send_email }, not in an array");
    const tool = Object.hasOwn(tools, call.name) ? tools[call.name] : undefined;
    const toStart = { id: call.id, name: call.name, arguments: call.arguments ?? {} };
    const start = await this.#decide<Start>("start", { call: toStart, tool_exists: Boolean(tool) });
    if ("result" in start) return Block.fromJSON(start.result) as Block<"tool_data">;
    if ("decision" in start) throw new ApprovalRequired(start.message, start.question);
    let result: unknown;
    try {
      result = await this.#invoke(call.id, () => tool!(start.arguments ?? call.arguments));
    } catch (error) {
      return Block.toolResult(call.id, errorText(error), { isError: true });
    }
    const parts = [result].flat();
    const images = parts.filter(isImage);
    if (images.length > 0) {
      const rest = parts.filter((part) => !isImage(part));
      result = rest.every((part) => typeof part === "string") ? rest.join("\n") : rest;
    }
    const text = await this.observe(call.id, result);
    return Block.toolResult(call.id, [typeof text === "string" ? text : dump(text), ...images]);
  }

  /** This conversation's unanswered questions. */
  async waiting(): Promise<Question[]> {
    return (await this.guard.waiting()).filter((question) => question.conversation === this.id);
  }

  /**
   * sayso's own text to end the turn with, if calls of this turn wait for the user. Keep it from the model.
   * The user's next turn answers it: with a plain yes if you promise that it is `shownLast`, and else with a code.
   * Where `results` list the record that a lone call names, it offers the same for the other records too.
   */
  confirmation(options: { shownLast?: boolean; results?: readonly unknown[] } = {}): Promise<string | null> {
    const { shownLast = false, results = [] } = checkedOptions("confirmation", options, ["shownLast", "results"]);
    return this.channel.call("confirmation", { shown_last: shownLast, results });
  }

  /** The calls that the user's last turn confirmed, and that have not run. Make each again. */
  confirmed(): Promise<Question[]> {
    return this.channel.call("confirmed");
  }

  /** Ends the conversation, and with it the permissions given for it. */
  async end(): Promise<void> {
    await this.channel.call("end");
  }

  async #invoke<R>(callId: string, tool: () => R): Promise<Awaited<R>> {
    try {
      const result = await tool();
      if (Symbol.asyncIterator in Object(result) || result instanceof Response) {
        throw new TypeError("a guarded tool cannot return a stream, since its result must be scanned whole");
      }
      return result;
    } catch (error) {
      throw await this.fail(callId, error);
    }
  }
}
