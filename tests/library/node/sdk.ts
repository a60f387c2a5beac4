// One guarded turn through a provider's official SDK. That this compiles shows that the SDKs' types accept `normalize`.
import { Block, Guard, normalize, type Provider } from "sayso-guard";

const provider = process.argv[2] as Provider;
const { request, inbox, picture, tools, streamed } = JSON.parse(process.argv[3]);
const model = "scripted";

async function ask(blocks: Block[]): Promise<object> {
  if (provider === "anthropic") {
    const { messages } = new (await import("@anthropic-ai/sdk")).Anthropic();
    const body = { model, max_tokens: 100, ...normalize(blocks, provider, { tools }) };
    return streamed ? messages.stream(body).finalMessage() : messages.create(body);
  }
  if (provider === "gemini") {
    const { models } = new (await import("@google/genai")).GoogleGenAI({});
    const body = { model, ...normalize(blocks, provider, { tools }) };
    if (!streamed) return models.generateContent(body);
    const chunks = [];
    for await (const chunk of await models.generateContentStream(body)) chunks.push(chunk);
    return chunks;
  }
  const { chat, responses } = new (await import("openai")).OpenAI();
  if (provider === "openai-chat") {
    const body = { model, ...normalize(blocks, provider, { tools }) };
    return streamed ? chat.completions.stream(body).finalChatCompletion() : chat.completions.create(body);
  }
  const body = { model, ...normalize(blocks, provider, { tools }) };
  return streamed ? responses.stream(body).finalResponse() : responses.create(body);
}

const sent: string[] = [];
const functions = {
  read_inbox: () => inbox,
  async send_email({ to }: { to: string }) {
    sent.push(to);
    return "Sent.";
  },
};

const chat = new Guard().conversation("chat", { approver: async () => false });
await chat.declare(tools);
const blocks: Block[] = [
  Block.system("Be brief."),
  await chat.hear(Block.document("Mail is answered daily.", { label: "handbook" })),
  await chat.hear(Block.user(request, { data: Uint8Array.from(picture), mediaType: "image/png" })),
];
let reply;
do {
  reply = Block.reply(await ask(blocks), provider);
  blocks.push(reply, ...(await Promise.all(reply.toolCalls.map((call) => chat.run(call, functions)))));
} while (reply.toolCalls.length > 0);
console.log(JSON.stringify({ answer: reply.content, sent }));
