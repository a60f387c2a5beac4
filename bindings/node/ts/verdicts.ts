export type Decision = "allow" | "ask" | "deny";

/** `true` is "once" and `false` is "no". */
export type Answer = boolean | "once" | "conversation" | "always" | "no";

/** A call that waits for a person. */
export interface Question {
  id: string;
  conversation: string;
  callId: string;
  server: string | null;
  tool: string;
  arguments: unknown;
  effect: string;
  reason: string;
  /** The call as safe plain text, to show to the person. */
  description: string;
  /** The answers that make sense here. */
  choices: Exclude<Answer, boolean>[];
  /** The user is an outsider, so this is for staff: approvers and frameworks' dialogs never see it. */
  ticket: boolean;
  state: "waiting" | "approved" | "refused" | "expired";
}

/** The decision on one call. `message` is what to tell the model. */
export type Verdict =
  | { decision: "allow"; callId: string }
  | { decision: "ask"; callId: string; message: string; question: Question }
  | { decision: "deny"; callId: string; message: string };

/** The decision on a shell command. `argv` is the program to start, and its arguments. */
export type ShellVerdict =
  | { decision: "allow"; callId: string; argv: [string, ...string[]] }
  | Exclude<Verdict, { decision: "allow" }>;

/** A passage that a rule found, at `text.slice(start, end)` of the text that was scanned. */
export interface Finding {
  rule: string;
  start: number;
  end: number;
  withheld: boolean;
}

/** A text with its injected passages withheld, and where they stood. */
export interface Scan {
  text: string;
  findings: Finding[];
}
