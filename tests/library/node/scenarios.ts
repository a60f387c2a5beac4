// Answers each line of standard input, a step of a scenario, with whether its call ran.
import { createInterface } from "node:readline";

import { Guard } from "sayso-guard";

const guard = new Guard();

for await (const line of createInterface({ input: process.stdin })) {
  const { conversation, id, text, tool, arguments: given, result } = JSON.parse(line);
  const chat = guard.conversation(conversation);
  let ran = false;
  if (tool === undefined) await chat.hear(text);
  else ran = (await chat.authorize({ id, name: tool, arguments: given })).decision === "allow";
  if (ran) await chat.observe(id, result);
  console.log(JSON.stringify(ran));
}
