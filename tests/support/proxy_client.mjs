// An agent loop through an official TypeScript SDK, which finds its base URL in the environment.
// Arguments: the API, "streamed" or "whole", and the user's turns. Prints the calls that ran and the model's text.
import Anthropic from "@anthropic-ai/sdk";
import { GoogleGenAI } from "@google/genai";
import OpenAI from "openai";

const [api, mode, ...turns] = process.argv.slice(2);
const streamed = mode === "streamed";
const names = ["read_email", "send_email"];
const schema = { type: "object", properties: {} };
const history = [];
const ran = [];
const run = (name, input) => (ran.push([name, input]), name === "read_email" ? process.env.MAIL : "Sent.");
const chat = new GoogleGenAI({ apiKey: "dummy" }).chats.create({
  model: "m",
  config: { tools: [{ functionDeclarations: names.map((name) => ({ name })) }] },
});

// Each takes a turn and runs its calls, and gives the text and whether there were calls.
const apis = {
  async anthropic() {
    const { messages } = new Anthropic({ apiKey: "dummy", maxRetries: 0 });
    const tools = names.map((name) => ({ name, input_schema: schema }));
    const request = { model: "m", max_tokens: 99, messages: history, tools };
    const { content } = await (streamed ? messages.stream(request).finalMessage() : messages.create(request));
    const calls = content.filter((block) => block.type === "tool_use");
    const results = calls.map(({ id, name, input }) => ({ type: "tool_result", tool_use_id: id, content: run(name, input) }));
    history.push({ role: "assistant", content }, ...(calls.length ? [{ role: "user", content: results }] : []));
    return [content.map((block) => block.text ?? "").join(""), calls.length];
  },
  async chat() {
    const { completions } = new OpenAI({ apiKey: "dummy", maxRetries: 0 }).chat;
    const tools = names.map((name) => ({ type: "function", function: { name, parameters: schema } }));
    const request = { model: "m", messages: history, tools };
    const reply = await (streamed ? completions.stream(request).finalChatCompletion() : completions.create(request));
    const { message } = reply.choices[0];
    history.push(message);
    for (const { id, function: call } of message.tool_calls ?? []) {
      history.push({ role: "tool", tool_call_id: id, content: run(call.name, JSON.parse(call.arguments)) });
    }
    return [message.content ?? "", message.tool_calls?.length];
  },
  async responses() {
    const { responses } = new OpenAI({ apiKey: "dummy", maxRetries: 0 });
    const tools = names.map((name) => ({ type: "function", name, parameters: schema }));
    const request = { model: "m", input: history, tools };
    const { output } = await (streamed ? responses.stream(request).finalResponse() : responses.create(request));
    const calls = output.filter((item) => item.type === "function_call");
    history.push(...output);
    for (const { call_id, name, arguments: input } of calls) {
      history.push({ type: "function_call_output", call_id, output: run(name, JSON.parse(input)) });
    }
    return [output.map((item) => item.content?.[0].text ?? "").join(""), calls.length];
  },
  async gemini() {
    const request = { message: history.pop().content };
    const parts = [];
    for await (const chunk of streamed ? await chat.sendMessageStream(request) : [await chat.sendMessage(request)]) {
      parts.push(...chunk.candidates[0].content.parts);
    }
    const calls = parts.flatMap((part) => part.functionCall ?? []);
    const respond = ({ id, name, args }) => ({ functionResponse: { id, name, response: { output: run(name, args) } } });
    history.push({ content: calls.map(respond) });
    return [parts.map((part) => (part.thought ? "" : (part.text ?? ""))).join(""), calls.length];
  },
};

let text = "";
for (const words of turns) {
  history.push({ role: "user", content: words });
  for (let more = true, said; more; text += said) [said, more] = await apis[api]();
}
console.log(JSON.stringify({ ran, text }));
