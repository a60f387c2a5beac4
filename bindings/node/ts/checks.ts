// JavaScript has no compiler to catch a misnamed field, and a field that is ignored can leave a call unguarded.

function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** Gives `options` back if it is an object with no keys but `known`. */
export function checkedOptions<T extends object>(owner: string, options: T, known: readonly string[]): T {
  const form = `{ ${known.join(", ")} }`;
  if (!isRecord(options)) throw new TypeError(`${owner} takes its options as ${form}`);
  const unknown = Object.keys(options).find((key) => !known.includes(key));
  if (unknown !== undefined) throw new TypeError(`${owner} has no option "${unknown}"; it takes ${form}`);
  return options;
}

/** A call whose arguments stand under another name would be judged as one that has none. */
export function checkCall(call: unknown): void {
  if (!isRecord(call) || typeof call.name !== "string") throw new TypeError("a call is { name, arguments }");
  if (call.arguments !== undefined) return;
  const other = Object.keys(call).find((key) => !["name", "arguments", "id", "server"].includes(key));
  if (other !== undefined) throw new TypeError(`the call has "${other}" but no "arguments"`);
}
