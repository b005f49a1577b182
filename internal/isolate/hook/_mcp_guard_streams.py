"""The part of mcp-guard's hook that moves the protocol off descriptors 0 and 1."""

import contextlib
import functools
import io
import os
import socket
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any

import anyio
from _mcp_guard_hook import CHANNEL, STDIN, STDOUT, is_guards, show_prints

# The protocol's new descriptors, by the number that each replaces. They stay open for a second call.
moved: dict[int, int] = {}
# Duplicates of the descriptors that now point elsewhere, by their numbers.
displaced: dict[int, int] = {}


def wrap(module: ModuleType) -> None:
    if getattr(getattr(module, "types", None), "__name__", "") == "mcp_types":
        return  # SDK 2.x moves its descriptors itself.
    original = module.stdio_server

    @functools.wraps(original)
    def stdio_server(stdin: Any = None, stdout: Any = None, *args: Any, **kwargs: Any) -> Any:
        with contextlib.suppress(Exception):
            stdin = requests(stdin)
        with contextlib.suppress(Exception):
            stdout = frames(stdout)
        if not stdin and not stdout:
            return original(*args, **kwargs)
        return original(stdin, stdout, *args, **kwargs)

    module.stdio_server = stdio_server  # type: ignore[attr-defined]


def descriptor(given: Any, default: Any) -> int:
    """The descriptor that the SDK would use. Raises for a stream that may do more than pass bytes on."""
    stream = given.wrapped.buffer if given and type(given.wrapped) is io.TextIOWrapper else given or default.buffer
    if type(stream) not in (io.BufferedReader, io.BufferedWriter, io.FileIO):
        raise TypeError("not a plain file")
    return int(stream.fileno())


def requests(given: Any) -> Any:
    fd = descriptor(given, sys.stdin)
    if is_guards(fd, STDIN):
        moved[0] = os.dup(fd)
        if is_guards(0, STDIN):
            with open(os.devnull, "rb") as nothing:
                displace(0, nothing.fileno())
    elif fd != 0 or 0 not in displaced:
        return given
    return anyio.wrap_file(open(moved[0], encoding="utf-8", errors="replace", closefd=False))


def frames(given: Any) -> Any:
    fd = descriptor(given, sys.stdout)
    if not is_guards(fd, STDOUT) and (fd != 1 or 1 not in displaced):
        return given
    if 1 not in moved:
        show_prints()
        try:
            moved[1] = connect()
        except (OSError, AttributeError):
            # Children that were started earlier still share this pipe.
            moved[1] = os.dup(fd)
            if is_guards(1, STDOUT):
                displace(1, 2)
    return anyio.wrap_file(open(moved[1], "w", encoding="utf-8", newline="\n", closefd=False))


def connect() -> int:
    if not CHANNEL:
        raise OSError("the guard has no channel")
    with socket.socket(socket.AF_UNIX) as channel:
        channel.setblocking(True)  # whatever the server's default timeout is
        with contextlib.suppress(OSError):
            channel.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 1 << 20)
        channel.connect(CHANNEL)
        return channel.detach()


def displace(fd: int, replacement: int) -> None:
    if not displaced:
        for name in ("execv", "execve"):  # the other exec functions call these
            setattr(os, name, restoring(getattr(os, name)))
    displaced[fd] = os.dup(fd)
    point(fd, replacement)


def point(fd: int, target: int) -> None:
    os.dup2(target, fd)
    if sys.platform == "win32":  # where children inherit the standard handles, not the descriptors
        import ctypes
        import msvcrt

        ctypes.WinDLL("kernel32").SetStdHandle(-10 - fd, ctypes.c_void_p(msvcrt.get_osfhandle(fd)))


def restoring(execute: Callable[..., Any]) -> Callable[..., Any]:
    """A server that reloads itself by exec must find the protocol on its standard streams again."""
    server = os.getpid()

    @functools.wraps(execute)
    def restored(*args: Any, **kwargs: Any) -> Any:
        aside = {fd: os.dup(fd) for fd in displaced if os.getpid() == server}
        for fd in aside:
            point(fd, displaced[fd])
        try:
            return execute(*args, **kwargs)
        finally:
            for fd, copy in aside.items():
                point(fd, copy)
                os.close(copy)

    return restored
