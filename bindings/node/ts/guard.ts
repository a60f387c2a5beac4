import { randomUUID } from "node:crypto";

import { checkedOptions } from "./checks.js";
import { type Approver, Conversation } from "./conversation.js";
import type { Block } from "./envelope.js";
import { Channel, type Planner } from "./native.js";
import type { Answer, Decision, Question, Scan } from "./verdicts.js";

export interface GuardOptions {
  /** The folder for configuration and state. Defaults to `SAYSO_HOME` or the platform's folder. */
  home?: string;
  /** The keys of `sayso.toml`, in place of that file. */
  config?: object;
  /** A model that reads what the user asked for, when a call would otherwise ask. */
  planner?: Planner;
}

export interface LogFilter {
  conversation?: string;
  tool?: string;
  decision?: Decision;
  limit?: number;
}

function idOf(question: Question | string): string {
  return typeof question === "string" ? question : question.id;
}

/**
 * Scans text, decides calls, and keeps questions and the audit log. One serves a whole process.
 * A method runs on the thread pool; its `Sync` twin runs on the calling thread.
 */
export class Guard {
  readonly #channel: Channel;

  constructor(options: GuardOptions = {}) {
    const { home, config, planner } = checkedOptions("Guard", options, ["home", "config", "planner"]);
    if (planner !== undefined && typeof planner !== "function") throw new TypeError("the planner is a function");
    this.#channel = Channel.open(home, config, planner);
  }

  /** The conversation called `id`, in any process that shares `home`; or a new one. */
  conversation(id: string = randomUUID(), options: { approver?: Approver } = {}): Conversation {
    if (typeof id !== "string") throw new TypeError("a conversation's id is a string, or undefined for a new one");
    const { approver } = checkedOptions("conversation", options, ["approver"]);
    return new Conversation(this, this.#channel.to(id), id, approver);
  }

  /** Finds injections in `text`, and logs nothing. */
  scan(text: string): Promise<Scan> {
    return this.#channel.call("scan", { text });
  }

  scanSync(text: string): Scan {
    return this.#channel.callSync("scan", { text });
  }

  /**
   * The tools that a step may hold: all of them, or if `blocks` has untrusted text, those that only read.
   * A tool is a definition in MCP's or any provider's form.
   */
  scopeTools<T extends object>(blocks: readonly Block[], tools: readonly T[]): T[] {
    const kept = new Set(this.#channel.callSync<number[]>("scope", { blocks, tools }));
    return tools.filter((_, index) => kept.has(index));
  }

  /** The MCP definition of `sayso_read`, to offer the model, if a reader and quarantine are configured. */
  readerTool(): object | null {
    return this.#channel.callSync("reader_tool");
  }

  /** The questions that nobody has answered. */
  waiting(): Promise<Question[]> {
    return this.#channel.call("waiting");
  }

  waitingSync(): Question[] {
    return this.#channel.callSync("waiting");
  }

  /** A question as it stands now. */
  question(id: string): Promise<Question | null> {
    return this.#channel.call("question", { id });
  }

  /** Records a person's answer, under the name `by`. The first answer stands. */
  answer(question: Question | string, answer: Answer, { by = "application" } = {}): Promise<Question> {
    return this.#channel.call("answer", { id: idOf(question), answer, by });
  }

  answerSync(question: Question | string, answer: Answer, { by = "application" } = {}): Question {
    return this.#channel.callSync("answer", { id: idOf(question), answer, by });
  }

  /** Records of the audit log, oldest first, as `sayso log --json` gives them. */
  log(filter: LogFilter = {}): Promise<Record<string, any>[]> {
    return this.#channel.call("log", filter);
  }

  logSync(filter: LogFilter = {}): Record<string, any>[] {
    return this.#channel.callSync("log", filter);
  }
}
