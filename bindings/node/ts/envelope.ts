// Blocks, fences and the providers' formats.
import { EnvelopeError } from "./errors.js";
import { envelope } from "./native.js";

export type Origin = "system" | "user" | "tool_data" | "agent_internal";
export type Trust = "high" | "medium" | "low" | "untrusted";
export type Provider = keyof Arguments;

/** An image: its bytes with their media type, or a URL for the provider to fetch. */
export type Image = { data: Uint8Array; mediaType: string } | { url: string };

/** A call that the model asked for. `arguments` is a string for a free-text tool, or if it was not JSON. */
export interface ToolUse {
  id: string;
  name: string;
  arguments: unknown;
}

declare const label: unique symbol;

/** A block's text. It is a string, but the compiler refuses it where its origin does not belong. */
export type Text<O extends Origin> = string & { readonly [label]: O };
/** A string that has no label, or the label `O`. */
export type Plain<O extends Origin> = string & { readonly [label]?: O };

type Content = string | Image | Fenced | Block;

/** Text between matching tags. */
export class Fenced {
  /** @internal */
  constructor(tag: string, text: string) {
    this.tag = tag;
    this.text = text as Text<"tool_data">;
  }

  /** The tag's name, suffix included. */
  readonly tag: string;
  readonly text: Text<"tool_data">;

  toString(): string {
    return this.text;
  }
}

/** The form in which a block is stored. */
export interface StoredBlock {
  origin: Origin;
  trust_level: Trust;
  content: { text?: string }[];
  tool_use_id?: string;
  is_error?: boolean;
  tool_calls?: ToolUse[];
}

export function isImage(value: unknown): value is Extract<Image, { data: unknown }> {
  const { data, mediaType } = (value ?? {}) as { data?: unknown; mediaType?: unknown };
  return data instanceof Uint8Array && typeof mediaType === "string";
}

function piece(content: Content): object {
  if (typeof content === "string") return { text: content };
  if (content instanceof Fenced) return { block: Block.document(content.text) };
  if (content instanceof Block) return { block: content };
  if (isImage(content)) {
    return { image: { inline: { media_type: content.mediaType, data: Buffer.from(content.data).toString("base64") } } };
  }
  if (typeof content?.url === "string") return { image: { url: content.url } };
  throw new TypeError("a block holds text and images");
}

/** A text with its origin and trust. The constructor sets both; the content never does. */
export class Block<O extends Origin = Origin> {
  readonly #data: StoredBlock;

  private constructor(data: StoredBlock) {
    this.#data = data;
  }

  static #make<O extends Origin>(origin: O, content: Content | Content[], fields: object = {}): Block<O> {
    return new Block(envelope("block", { origin, content: [content].flat().map(piece), ...fields }));
  }

  /** The application's instructions. Trust: high. */
  static system(...content: (Plain<"system"> | Block<"system">)[]): Block<"system"> {
    return Block.#make("system", content);
  }

  /** What the user said. Trust: medium. */
  static user(...content: (Plain<"user"> | Image | Block<"user">)[]): Block<"user"> {
    return Block.#make("user", content);
  }

  /** What the call `toolUseId` returned. Untrusted. */
  static toolResult(toolUseId: string, content: Content | Content[], { isError = false } = {}): Block<"tool_data"> {
    const id = content === undefined ? undefined : toolUseId;
    return Block.#make("tool_data", content ?? [], { tool_use_id: id, is_error: isError });
  }

  /** Text that no call produced, such as a retrieved passage or an attachment. Untrusted. */
  static document(content: Content | Content[], { label = "document" } = {}): Block<"tool_data"> {
    return Block.#make("tool_data", content, { label });
  }

  /** Text that a model wrote, such as a plan or a summary. It is replayed as the model's own. Trust: low. */
  static agentInternal(content: Plain<"agent_internal"> | Block<"agent_internal">): Block<"agent_internal"> {
    return Block.#make("agent_internal", content);
  }

  /** A model turn that makes `calls` side by side, for history that `reply` did not read. Trust: low. */
  static calls(...calls: ToolUse[]): Block<"agent_internal"> {
    return Block.#make("agent_internal", [], { tool_calls: calls });
  }

  /** The model's turn, from what the SDK returned. It goes back as it came, signed reasoning included. */
  static reply(response: object, provider: Provider): Block<"agent_internal"> {
    return new Block(envelope("reply", { response, provider }));
  }

  /** Reads what `JSON.stringify` wrote, and checks it again. */
  static fromJSON(data: object): Block {
    return new Block(envelope("block", data));
  }

  get origin(): O {
    return this.#data.origin as O;
  }

  get trustLevel(): Trust {
    return this.#data.trust_level;
  }

  /** Its text. */
  get content(): Text<O> {
    return this.#data.content.flatMap(({ text }) => text ?? []).join("\n") as Text<O>;
  }

  /** The call that a tool result answers. */
  get toolUseId(): string | undefined {
    return this.#data.tool_use_id;
  }

  /** Whether a tool result says why the call failed or was refused. */
  get isError(): boolean {
    return this.#data.is_error ?? false;
  }

  /** The calls that a model turn asks for. */
  get toolCalls(): ToolUse[] {
    return structuredClone(this.#data.tool_calls ?? []);
  }

  toJSON(): StoredBlock {
    return structuredClone(this.#data);
  }

  toString(): never {
    throw new EnvelopeError("a block cannot be written into a string, which would lose its label");
  }
}

/** What each SDK takes. The items are left untyped, so that any release of an SDK accepts them. */
export interface Arguments {
  anthropic: { system?: any[]; messages: any[]; tools?: any[] };
  "openai-chat": { messages: any[]; tools?: any[] };
  "openai-responses": { input: any[]; tools?: any[] };
  gemini: { contents: any[]; config: { systemInstruction?: any; tools?: any[] } };
}

export interface KeyOption {
  /** A secret from which the fences' suffixes are derived. */
  key?: string | Uint8Array;
}

function bytes(key: KeyOption["key"]): number[] | undefined {
  return key === undefined ? undefined : [...Buffer.from(key)];
}

/** The arguments that carry `blocks` and `tools` to the provider's official SDK. The same blocks give the same bytes. */
export function normalize<P extends Provider>(
  blocks: readonly Block[],
  provider: P,
  { tools = [], key }: KeyOption & { tools?: readonly object[] } = {},
): Arguments[P] {
  if (!blocks.every((block) => block instanceof Block)) throw new TypeError("normalize takes blocks");
  return envelope("normalize", { blocks, provider, tools, key: bytes(key) });
}

function wrap(content: string, label: string | undefined, { key }: KeyOption): Fenced {
  const { tag, text } = envelope<{ tag: string; text: string }>("wrap", { content, label, key: bytes(key) });
  return new Fenced(tag, text);
}

/** Fences `content` in tags that it cannot close. The suffix is fresh, or with a key always the same. */
export function wrapUntrusted(content: string, label: string, options: KeyOption = {}): Fenced {
  return wrap(content, label ?? "", options);
}

/** Fences the user's words in a `user_query` tag. */
export function wrapUserQuery(content: string, options: KeyOption = {}): Fenced {
  return wrap(content, undefined, options);
}

/** `rule`, followed by how to treat the text in the tag. It belongs in the system or developer message. */
export function buildTrustedInstruction(rule: Plain<"system">, tagName: string): string {
  return envelope("instruction", { rule: Block.system(rule).content, tag_name: tagName });
}
