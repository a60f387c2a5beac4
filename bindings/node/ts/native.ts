// Values cross to Rust as JSON.
import { createRequire } from "node:module";

import { binary } from "./binaries.js";
import { EnvelopeError, SaysoError } from "./errors.js";

interface NativeGuard {
  call(request: string, conversation?: string, text?: string): Promise<string>;
  callSync(request: string, conversation?: string, text?: string): string;
}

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

/** Sends requests to a Guard, or to one of its conversations. */
export class Channel {
  private constructor(
    private readonly guard: NativeGuard,
    private readonly conversation?: string,
  ) {}

  static open(home?: string, config?: object): Channel {
    try {
      return new Channel(new native.Guard(home, config && dump(config)));
    } catch (error) {
      rethrow(SaysoError, error);
    }
  }

  to(conversation: string): Channel {
    return new Channel(this.guard, conversation);
  }

  /** Runs on Node's thread pool. */
  async call<T>(operation: string, fields: object = {}, text?: string): Promise<T> {
    const reply = this.guard.call(dump({ [operation]: fields }), this.conversation, text);
    return JSON.parse(await reply.catch((error) => rethrow(SaysoError, error)));
  }

  callSync<T>(operation: string, fields: object = {}, text?: string): T {
    try {
      return JSON.parse(this.guard.callSync(dump({ [operation]: fields }), this.conversation, text));
    } catch (error) {
      rethrow(SaysoError, error);
    }
  }
}
