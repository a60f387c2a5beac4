// Values cross to Rust as JSON.
import { createRequire } from "node:module";

import { binary } from "./binaries.js";
import { EnvelopeError, SaysoError } from "./errors.js";
import type { Verdict } from "./verdicts.js";

interface NativeGuard {
  call(request: string, conversation?: string, text?: string): Promise<string>;
  callSync(request: string, conversation?: string, text?: string): string;
  admitAtOnce(conversation: string, callId: string, tool: string, input: string): NativeGuard | null;
  observeAtOnce(conversation: string, callId: string, text: string, isJson: boolean): boolean;
}

/** A longer text is not observed at once, so it is not copied to find that out. */
const LONGEST_AT_ONCE = 16384;

const native: {
  envelope(request: string): string;
  Guard: new (home?: string, config?: string) => NativeGuard;
} = createRequire(import.meta.url)(binary("sayso.node"));

/** Shows what `JSON.stringify` would hide or choke on, so that the Guard sees all of a value. */
function plain(this: Record<string, unknown>, key: string, value: unknown): unknown {
  // A Buffer has already been through its `toJSON`.
  const original = this[key];
  if (original instanceof Uint8Array) return new TextDecoder().decode(original);
  if (typeof value === "string") return value.toWellFormed();
  if (typeof value === "bigint") return value.toString();
  if (value instanceof Map) return Object.fromEntries(value);
  if (value instanceof Set) return [...value];
  if (value instanceof Error) return String(value);
  return value;
}

export function dump(value: unknown): string {
  return JSON.stringify(value, plain) ?? "null";
}

function rethrow(kind: typeof SaysoError, error: unknown): never {
  throw new kind((error as Error).message);
}

export function envelope<T>(operation: string, fields: object): T {
  const request = dump({ [operation]: fields });
  try {
    return JSON.parse(native.envelope(request));
  } catch (error) {
    rethrow(EnvelopeError, error);
  }
}

/** Gives a model's answer to a system text and a user text. If it throws, the user is asked. */
export type Planner = (system: string, user: string) => string | Promise<string>;

/** A verdict, or what to ask the planner first. */
type Attempt<T = Verdict> = T | { plan: { system: string; user: string; request: string } };

/** The fields and the text that report what a planner gave or threw. An error's message may quote a key. */
function planned(request: string, answer: unknown): [object, string] {
  if (typeof answer === "string") return [{ request }, answer];
  return [{ request, failure: answer instanceof Error ? `it threw ${answer.name}` : "it gave no string" }, ""];
}

function attempt(planner: Planner, system: string, user: string): unknown {
  const failed = (error: unknown) => (error instanceof Error ? error : new Error());
  try {
    const answer = planner(system, user);
    return typeof answer === "string" ? answer : Promise.resolve(answer).catch(failed);
  } catch (error) {
    return failed(error);
  }
}

/** Sends requests to a Guard, or to one of its conversations. */
export class Channel {
  private constructor(
    private readonly guard: NativeGuard,
    private readonly planner?: Planner,
    private readonly conversation?: string,
  ) {}

  static open(home?: string, config?: object, planner?: Planner): Channel {
    try {
      return new Channel(new native.Guard(home, config && dump(config)), planner);
    } catch (error) {
      rethrow(SaysoError, error);
    }
  }

  to(conversation: string): Channel {
    return new Channel(this.guard, this.planner, conversation);
  }

  /** Admits a call with a random id, if it may run and nothing has to wait. Gives the channel for its result. */
  admitAtOnce(callId: string, tool: string, input: unknown): Channel | null {
    const own = this.guard.admitAtOnce(this.conversation!, callId, tool, dump(input ?? {}));
    return own && new Channel(own, this.planner, this.conversation);
  }

  /** Observes a result, if it is clean and nothing has to wait. */
  observeAtOnce(callId: string, text: string, isJson: boolean): boolean {
    const fits = typeof callId === "string" && text.length <= LONGEST_AT_ONCE;
    return fits && this.guard.observeAtOnce(this.conversation!, callId, text, isJson);
  }

  /** Runs on Node's thread pool. */
  async call<T>(operation: string, fields: object = {}, text?: string): Promise<T> {
    const reply = this.guard.call(dump({ [operation]: fields }), this.conversation, text);
    return JSON.parse(await reply.catch((error) => rethrow(SaysoError, error)));
  }

  /** Decides a call, asking the planner if the Guard wants a plan. */
  async decide<T extends object = Verdict>(operation: "admit" | "check" | "start", call: object): Promise<T> {
    const reply = await this.call<Attempt<T>>(operation, { ...call, may_plan: this.planner !== undefined });
    if (!("plan" in reply)) return reply;
    const { system, user, request } = reply.plan;
    await this.call("accept_plan", ...planned(request, await attempt(this.planner!, system, user)));
    return this.call(operation, call);
  }

  decideSync(operation: "admit", call: object): Verdict {
    const reply = this.callSync<Attempt>(operation, { ...call, may_plan: this.planner !== undefined });
    if (!("plan" in reply)) return reply;
    const { system, user, request } = reply.plan;
    const answer = attempt(this.planner!, system, user);
    if (answer instanceof Promise) throw new TypeError("the planner is async, so the call must be too");
    this.callSync("accept_plan", ...planned(request, answer));
    return this.callSync(operation, call);
  }

  callSync<T>(operation: string, fields: object = {}, text?: string): T {
    try {
      return JSON.parse(this.guard.callSync(dump({ [operation]: fields }), this.conversation, text));
    } catch (error) {
      rethrow(SaysoError, error);
    }
  }
}
