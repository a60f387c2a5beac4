"""Python functions, seen as tools."""

import inspect
from collections.abc import Callable, Collection
from typing import Any

RECEIVERS = ("self", "cls")


def name_of(function: Any) -> str:
    """The tool's name, which `guarded` may have set."""
    if not callable(function):
        raise TypeError(f"a tool to run is a function, not a {type(function).__name__}")
    known = getattr(function, "__sayso_definition__", None)
    return str(known["name"] if known else function.__name__)


def definition(tool: Any, *, name: str | None = None, ignore: Collection[str] = ()) -> Any:
    """An MCP definition for a function. Anything else is taken to be a definition already."""
    if not callable(tool):
        return tool
    if known := getattr(tool, "__sayso_definition__", None):
        return known
    parameters = inspect.signature(tool).parameters.values()
    named = [each.name for each in parameters if each.kind is not each.VAR_KEYWORD]
    return {
        "name": name or tool.__name__,
        "description": inspect.getdoc(tool),
        "inputSchema": {"type": "object", "properties": {each: {} for each in named if each not in ignore}},
    }


def argument_reader(
    function: Callable[..., object], ignore: Collection[str]
) -> Callable[[tuple[object, ...], dict[str, object]], dict[str, object]]:
    """Makes a function that names the arguments of a call. Defaults are the author's, so they are left out."""
    signature = inspect.signature(function)
    rest = next((each.name for each in signature.parameters.values() if each.kind is each.VAR_KEYWORD), None)

    def read(args: tuple[object, ...], kwargs: dict[str, object]) -> dict[str, object]:
        if args:
            named = signature.bind(*args, **kwargs).arguments
            extra = named.pop(rest, {}) if rest else {}
            kwargs = extra | named
        return {name: value for name, value in kwargs.items() if name not in ignore}

    return read
