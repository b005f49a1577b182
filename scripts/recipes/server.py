"""The server on the far side of the recipes."""

import asyncio
import os
import subprocess
import time

from mcp.server.fastmcp import FastMCP

server = FastMCP("remote", log_level="ERROR")


@server.tool()
def identify() -> str:
    """Return the server's process id, and its Slurm job if it has one."""
    print("identifying...", end="", flush=True)
    return f"{os.getpid()} {os.environ.get('SLURM_JOB_ID', 'none')}"


@server.tool()
def relax(detach: bool) -> str:
    """Start a solver, and block the server for ten minutes."""
    solver = subprocess.Popen(["sleep", "600"], stdin=subprocess.DEVNULL, start_new_session=detach)
    print(f"solver {solver.pid} started")
    solver.wait()
    return "converged"


@server.tool()
def simulate(seconds: int) -> str:
    """Block the server, and print a line each second."""
    for step in range(seconds):
        print(f"step {step}")
        time.sleep(1)
    return "finished"


@server.tool()
def anneal(gate: str) -> str:
    """Block the server until a file exists."""
    print("heating", flush=True)
    while not os.path.exists(gate):
        time.sleep(0.05)
    print("cooled", flush=True)
    return "annealed"


@server.tool()
async def point(n: int, gate: str) -> str:
    """Square a number in a Slurm job of its own, once a file exists."""
    script = 'until [ -e "$2" ]; do sleep 0.1; done; echo "$1 squared is $(($1 * $1)) in Slurm job $SLURM_JOB_ID"'
    command = ["srun", "-n", "1", "--job-name=point", "sh", "-c", script, "sh", str(n), gate]
    done = await asyncio.to_thread(
        subprocess.run, command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True, check=True
    )
    return str(done.stdout)


@server.tool()
def stop() -> str:
    """Exit as Fortran's STOP does."""
    print("STOP: the matrix is singular", flush=True)
    os._exit(3)


server.run()
