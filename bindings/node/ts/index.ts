export { type Approver, type Call, Conversation, type Grant } from "./conversation.js";
export {
  type Arguments,
  Block,
  buildTrustedInstruction,
  Fenced,
  type Image,
  type KeyOption,
  normalize,
  type Origin,
  type Plain,
  type Provider,
  type StoredBlock,
  type Text,
  type ToolUse,
  type Trust,
  wrapUntrusted,
  wrapUserQuery,
} from "./envelope.js";
export { ApprovalRequired, Denied, EnvelopeError, Refused, SaysoError } from "./errors.js";
export { Guard, type GuardOptions, type LogFilter } from "./guard.js";
export type { Planner } from "./native.js";
export type { Answer, Decision, Finding, Question, Scan, ShellVerdict, Verdict } from "./verdicts.js";
