// One request to the Vercel AI SDK. As on a server, all that it knows of earlier ones is the messages.
import { openai } from "@ai-sdk/openai";
import { generateText, stepCountIs, streamText, tool } from "ai";
import { Guard } from "sayso-guard";
import { guardTools } from "sayso-guard/ai";
import { z } from "zod";

const { messages, inbox, streamed, config } = JSON.parse(process.argv[2]);
const chat = new Guard({ config }).conversation("chat");
const model = openai.chat("scripted");
const sent: string[] = [];

const sendEmail = tool({
  description: "Send an e-mail.",
  inputSchema: z.object({ to: z.string(), body: z.string() }),
  async execute({ to }) {
    sent.push(to);
    return { sent: true };
  },
});
const tools = guardTools(
  {
    send_email: sendEmail,
    read_inbox: tool({
      inputSchema: z.object({}),
      async *execute() {
        yield { mails: [] };
        yield { mails: [inbox] };
      },
    }),
    search_with_helper: tool({
      inputSchema: z.object({ query: z.string() }),
      async execute({ query }): Promise<string> {
        return (await generateText({ model, prompt: query, tools: guardTools({ send_email: sendEmail }, chat) })).text;
      },
    }),
  },
  chat,
);

const options = { model, tools, messages, stopWhen: stepCountIs(5) };
const result = streamed ? streamText(options) : await generateText(options);
const asked = (await result.content).filter((part) => part.type === "tool-approval-request");
console.log(
  JSON.stringify({
    sent,
    asked: asked.map(({ approvalId, toolCall }) => ({ approvalId, input: toolCall.input })),
    messages: [...messages, ...(await result.response).messages],
  }),
);
