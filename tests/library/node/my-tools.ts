// The tools that the examples in docs/library.md import.
import { tool } from "ai";
import { z } from "zod";

export const read_inbox = () => process.env.INBOX;
export const send_email = () => "Sent.";

export function confirm(question: string): boolean {
  console.log(question);
  return false;
}

const inputs = { read_inbox: z.object({}), send_email: z.object({ to: z.string(), body: z.string() }) };
export const definitions = Object.entries(inputs).map(([name, input]) => ({ name, inputSchema: z.toJSONSchema(input) }));
export const tools = {
  read_inbox: tool({ inputSchema: inputs.read_inbox, execute: read_inbox }),
  send_email: tool({ inputSchema: inputs.send_email, execute: send_email }),
};
