"""A real FastMCP server for the benchmark, with tools that start each kind of pollution."""

import ctypes
import multiprocessing
import subprocess
import sys

from mcp.server.fastmcp import FastMCP

SMALL = "x" * 73

server = FastMCP("bench", log_level="ERROR")
tool = server.tool(structured_output=False)


def printer(text: str, pause: float) -> str:
    code = f"import os, time\nwhile True: os.write(1, {text.encode()!r}); time.sleep({pause})"
    subprocess.Popen([sys.executable, "-S", "-c", code], stdin=subprocess.DEVNULL)
    return SMALL


@tool
def small() -> str:
    return SMALL


@tool
def medium() -> str:
    return "x" * 200_000


@tool
def megabyte() -> str:
    return "x" * 1_000_000


@tool
def large() -> str:
    return "x" * 3_000_000


@tool
def unfinished_line() -> str:
    ctypes.CDLL(None).write(1, b"...", 3)
    return SMALL


@tool
def start_lines() -> str:
    return printer("step\n", 0.001)


@tool
def start_dots() -> str:
    return printer(".", 0.001)


@tool
def start_rare_dots() -> str:
    return printer(".", 0.1)


@tool
def read_stdin() -> str:
    ctypes.CDLL(None).getchar()
    return SMALL


@tool
def fork_pool() -> str:
    with multiprocessing.get_context("fork").Pool(2) as pool:
        pool.map(abs, [1, 2])
    return SMALL


server.run()
