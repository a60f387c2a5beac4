"""The decorator for tool functions."""

import asyncio
import functools
import inspect
import os
from collections.abc import Callable, Collection
from typing import Any, TypeVar, cast, overload

from ._conversation import Conversation, current_conversation
from ._functions import RECEIVERS, argument_reader, definition
from ._native import SaysoError

Function = TypeVar("Function", bound=Callable[..., Any])


@overload
def guarded(
    function: Function,
    /,
    *,
    name: str | None = None,
    ignore: Collection[str] = (),
    conversation: Conversation | None = None,
) -> Function: ...
@overload
def guarded(
    *, name: str | None = None, ignore: Collection[str] = (), conversation: Conversation | None = None
) -> Callable[[Function], Function]: ...
def guarded(
    function: Function | None = None,
    /,
    *,
    name: str | None = None,
    ignore: Collection[str] = (),
    conversation: Conversation | None = None,
) -> Function | Callable[[Function], Function]:
    """Makes a tool function, sync or async, run only when the Guard allows it, and scans what it returns.

    A call that does not run raises `Denied` or `ApprovalRequired`. `ignore` names parameters that the model does
    not supply. `conversation` defaults to that of the enclosing `with` block.
    """
    if function is None:
        return lambda function: guarded(function, name=name, ignore=ignore, conversation=conversation)
    if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
        raise TypeError("a generator cannot be guarded, since its result must be scanned whole; return a list")
    first = next(iter(inspect.signature(function).parameters), None)
    ignore = {*([ignore] if isinstance(ignore, str) else ignore), *([first] if first in RECEIVERS else [])}
    tool = definition(function, name=name, ignore=ignore)
    read_arguments = argument_reader(function, ignore)

    def begin() -> Conversation:
        chat = conversation or current_conversation()
        chat._declare_once(tool)
        return chat

    def call(*args: object, **kwargs: object) -> Any:
        chat, call_id = begin(), os.urandom(12).hex()
        if own := chat._admit_at_once(call_id, tool["name"], read_arguments(args, kwargs)):
            chat = own
        else:
            args, kwargs = _filled(chat, call_id, args, kwargs)
            chat.authorize(tool["name"], read_arguments(args, kwargs), call_id=call_id).raise_if_refused()
        try:
            result = function(*args, **kwargs)
        except Exception as error:
            raise_if_withheld(error, chat.fail(call_id, error))
            raise
        return chat.observe(call_id, result)

    async def acall(*args: object, **kwargs: object) -> Any:
        await asyncio.sleep(0)  # Nothing below may yield, and a loop of calls must not starve other tasks.
        chat, call_id = begin(), os.urandom(12).hex()
        if own := chat._admit_at_once(call_id, tool["name"], read_arguments(args, kwargs)):
            chat = own
        else:
            args, kwargs = _filled(chat, call_id, args, kwargs)
            (await chat.aauthorize(tool["name"], read_arguments(args, kwargs), call_id=call_id)).raise_if_refused()
        try:
            result = await function(*args, **kwargs)
        except Exception as error:
            raise_if_withheld(error, await chat.afail(call_id, error))
            raise
        return await chat.aobserve(call_id, result)

    wrapper = functools.wraps(function)(acall if inspect.iscoroutinefunction(function) else call)
    wrapper.__dict__.update(__sayso_definition__=tool, __sayso_wrapper__=wrapper)
    return cast(Function, wrapper)


def _filled(
    chat: Conversation, call_id: str, args: tuple[object, ...], kwargs: dict[str, object]
) -> tuple[tuple[object, ...], dict[str, object]]:
    """A call's arguments with their handles filled in."""
    fill = functools.partial(chat.fill, call_id)
    return tuple(map(fill, args)), {name: fill(value) for name, value in kwargs.items()}


def raise_if_withheld(error: Exception, scanned: str) -> None:
    """An error's text reaches the model too, so one that holds an injection is raised again without it."""
    if scanned != str(error):
        raise SaysoError(scanned) from None
