"""Values cross to Rust as JSON."""

import dataclasses
import datetime
import decimal
import enum
import json
import os
import uuid
from collections.abc import Mapping
from typing import Any


def _plain(value: Any) -> object:
    if hasattr(value, "model_dump"):  # Pydantic, in which the providers' SDKs give their replies
        return value.model_dump(mode="json", by_alias=True, exclude_none=True, warnings=False)
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, enum.Enum):
        return value.value
    if isinstance(value, bytes | bytearray):
        return value.decode(errors="replace")
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, list | tuple | set | frozenset):
        return list(value)
    if isinstance(value, datetime.date | datetime.time | datetime.timedelta | decimal.Decimal | uuid.UUID):
        return str(value)
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    raise TypeError(f"sayso cannot read a {type(value).__name__} as JSON")


def _shown(value: Any) -> object:
    try:
        return _plain(value)
    except TypeError:
        return str(value)


#: For what the Guard must judge exactly.
dump = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":"), default=_plain).encode

_dump_shown = json.JSONEncoder(ensure_ascii=False, allow_nan=False, default=_shown).encode


def dump_result(value: object) -> str:
    """A tool's result as JSON, in which anything else stands as the text that a model would be shown."""
    try:
        return _dump_shown(value)
    except (TypeError, ValueError):  # NaN, a tuple as a key, a cycle
        return _dump_shown(str(value))
