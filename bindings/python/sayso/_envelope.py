"""Blocks, fences and the providers' formats."""

from __future__ import annotations

import base64
import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NoReturn, TypeAlias

from . import _native
from ._json import dump

Origin: TypeAlias = Literal["system", "user", "tool_data", "agent_internal"]
Trust: TypeAlias = Literal["high", "medium", "low", "untrusted"]
Provider: TypeAlias = Literal["anthropic", "openai-chat", "openai-responses", "gemini"]
Content: TypeAlias = "str | Image | Fenced | Block"


def _call(operation: str, **fields: object) -> Any:
    return json.loads(_native.envelope(dump({operation: fields})))


def _key(key: str | bytes | None) -> list[int] | None:
    return None if key is None else list(key.encode() if isinstance(key, str) else key)


@dataclass(frozen=True)
class Image:
    """An image: its bytes with their media type, or a URL for the provider to fetch."""

    source: bytes | str = field(repr=False)
    media_type: str = "image/png"

    def _to_dict(self) -> dict[str, Any]:
        if isinstance(self.source, str):
            return {"url": self.source}
        return {"inline": {"media_type": self.media_type, "data": base64.b64encode(self.source).decode()}}


@dataclass(frozen=True)
class ToolUse:
    """A call that the model asked for. `arguments` is a string for a free-text tool, or if it was not JSON."""

    id: str
    name: str
    arguments: Any


@dataclass(frozen=True)
class Fenced:
    """Text between matching tags; `str()` gives it."""

    tag: str
    text: str

    def __str__(self) -> str:
        return self.text


class _Labelled(str):
    """Text that remembers the blocks it came from, through `+` too, so that it cannot pass under another label."""

    sources: tuple[str | Block, ...]

    @staticmethod
    def of(text: str, *sources: str | Block) -> _Labelled:
        labelled = _Labelled(text)
        labelled.sources = sources
        return labelled

    def __add__(self, other: str) -> _Labelled:
        return _Labelled.of(str.__add__(self, other), *self.sources, *_sources(other))

    def __radd__(self, other: str) -> _Labelled:
        return _Labelled.of(str.__add__(other, self), *_sources(other), *self.sources)


def _sources(text: str) -> tuple[str | Block, ...]:
    return text.sources if isinstance(text, _Labelled) else (text,)


def _pieces(contents: Iterable[Content]) -> list[dict[str, Any]]:
    return [
        _piece(each) for content in contents for each in (_sources(content) if isinstance(content, str) else [content])
    ]


def _piece(content: Content) -> dict[str, Any]:
    if isinstance(content, Fenced):
        content = Block.document(content.text)
    if isinstance(content, Block):
        return {"block": content._data}
    if isinstance(content, Image):
        return {"image": content._to_dict()}
    if isinstance(content, str):
        return {"text": content}
    raise TypeError(f"a block holds text and images, not a {type(content).__name__}")


class Block:
    """A text with its origin and trust. The constructor sets both; the content never does.

    Prefer the named constructors. Here, `trust_level` may only lower the trust that `origin` has.
    """

    __slots__ = ("_data",)
    _data: dict[str, Any]

    def __init__(
        self,
        origin: Origin,
        content: Content | Iterable[Content],
        *,
        trust_level: Trust | None = None,
        tool_use_id: str | None = None,
    ) -> None:
        pieces = [content] if isinstance(content, str | Image | Fenced | Block) else content
        self._data = Block._make(origin, pieces, trust_level=trust_level, tool_use_id=tool_use_id)._data

    @classmethod
    def _checked(cls, data: dict[str, Any]) -> Block:
        block = cls.__new__(cls)
        block._data = data
        return block

    @classmethod
    def _make(cls, origin: Origin, content: Iterable[Content], **fields: object) -> Block:
        return cls._checked(_call("block", origin=origin, content=_pieces(content), **fields))

    @classmethod
    def system(cls, *content: str | Block) -> Block:
        """The application's instructions. Trust: high."""
        return cls._make("system", content)

    @classmethod
    def user(cls, *content: str | Image | Block) -> Block:
        """What the user said. Trust: medium."""
        return cls._make("user", content)

    @classmethod
    def tool_result(cls, tool_use_id: str, *content: Content, is_error: bool = False) -> Block:
        """What the call `tool_use_id` returned. Untrusted."""
        return cls._make("tool_data", content, tool_use_id=tool_use_id if content else None, is_error=is_error)

    @classmethod
    def document(cls, *content: Content, label: str = "document") -> Block:
        """Text that no call produced, such as a retrieved passage or an attachment. Untrusted."""
        return cls._make("tool_data", content, label=label)

    @classmethod
    def agent_internal(cls, content: str | Block) -> Block:
        """Text that a model wrote, such as a plan or a summary. It is replayed as the model's own. Trust: low."""
        return cls._make("agent_internal", [content])

    @classmethod
    def calls(cls, *calls: ToolUse) -> Block:
        """A model turn that makes `calls` side by side, for history that `reply` did not read. Trust: low."""
        return cls._make("agent_internal", [], tool_calls=calls)

    @classmethod
    def reply(cls, response: object, provider: Provider) -> Block:
        """The model's turn, from what the SDK returned. It goes back as it came, signed reasoning included."""
        return cls._checked(_call("reply", response=response, provider=provider))

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Block:
        """Reads what `to_dict` gave, and checks it again."""
        return cls._checked(_call("block", **data))

    def to_dict(self) -> dict[str, Any]:
        """The block as JSON data, to store."""
        return Block.from_dict(self._data)._data

    @property
    def origin(self) -> Origin:
        """Who produced it."""
        origin: Origin = self._data["origin"]
        return origin

    @property
    def trust_level(self) -> Trust:
        """How far it is trusted."""
        trust: Trust = self._data["trust_level"]
        return trust

    @property
    def content(self) -> str:
        """Its text. Given to a constructor, it still counts as this block."""
        return _Labelled.of("\n".join(piece["text"] for piece in self._data["content"] if "text" in piece), self)

    @property
    def tool_use_id(self) -> str | None:
        """The call that a tool result answers."""
        return self._data.get("tool_use_id")

    @property
    def is_error(self) -> bool:
        """Whether a tool result says why the call failed or was refused."""
        return "is_error" in self._data

    @property
    def tool_calls(self) -> list[ToolUse]:
        """The calls that a model turn asks for."""
        return [ToolUse(**call) for call in json.loads(dump(self._data.get("tool_calls", [])))]

    def __format__(self, _: str) -> NoReturn:
        raise _native.EnvelopeError("a block cannot be written into a string, which would lose its label")

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Block) and self._data == other._data

    def __hash__(self) -> int:
        return hash((self.origin, self.content))

    def __repr__(self) -> str:
        return f"<Block {self.origin}, {self.trust_level}, {len(self.content)} characters>"


def normalize(
    blocks: Iterable[Block],
    provider: Provider,
    *,
    tools: Iterable[object] = (),
    key: str | bytes | None = None,
) -> dict[str, Any]:
    """The keyword arguments that carry `blocks` and `tools` to the provider's official SDK.

    The same blocks always give the same bytes. `key` mixes a secret into the fences' suffixes.
    """
    arguments: dict[str, Any] = _call(
        "normalize", blocks=block_data(blocks), provider=provider, tools=list(tools), key=_key(key)
    )
    return arguments


def block_data(blocks: Iterable[Block]) -> list[dict[str, Any]]:
    blocks = list(blocks)
    for block in blocks:
        if not isinstance(block, Block):
            raise TypeError(f"expected a Block, not a {type(block).__name__}")
    return [block._data for block in blocks]


def wrap_untrusted(content: str, label: str, *, key: str | bytes | None = None) -> Fenced:
    """Fences `content` in tags that it cannot close. The suffix is fresh, or with `key` always the same."""
    return Fenced(**_call("wrap", content=content, label=label, key=_key(key)))


def wrap_user_query(content: str, *, key: str | bytes | None = None) -> Fenced:
    """Fences the user's words in a `user_query` tag."""
    return Fenced(**_call("wrap", content=content, key=_key(key)))


def build_trusted_instruction(rule: str, tag_name: str) -> str:
    """`rule`, followed by how to treat the text in the tag. It belongs in the system or developer message."""
    instruction: str = _call("instruction", rule=Block.system(rule).content, tag_name=tag_name)
    return instruction
