"""An MCP server that prints while it works, as much real code does. It needs only the standard library."""

import json
import sys
from typing import Any

TOOL = {
    "name": "square_root",
    "description": "Find a square root by Newton's method.",
    "inputSchema": {"type": "object", "properties": {"x": {"type": "number"}}, "required": ["x"]},
}


def square_root(x: float) -> float:
    print(" ITER          ESTIMATE")
    root = max(x, 1.0)
    for iteration in range(1, 1100):
        previous, root = root, (root + x / root) / 2
        print(f"{iteration:5} {root:17.12f}")
        if previous - root <= 1e-12 * root:
            break
    print("converged...", end="")  # no newline, so it sticks to the response
    return root


def answer(method: str, params: dict[str, Any]) -> dict[str, Any]:
    if method == "initialize":
        info = {"name": "noisy", "version": "1"}
        return {"result": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": info}}
    if method == "ping":
        return {"result": {}}
    if method == "tools/list":
        return {"result": {"tools": [TOOL]}}
    if method != "tools/call":
        return {"error": {"code": -32601, "message": "Method not found"}}
    x = params.get("arguments", {}).get("x")
    if params.get("name") != TOOL["name"] or not isinstance(x, (int, float)) or x <= 0:
        return {"error": {"code": -32602, "message": "Call square_root with a positive number x"}}
    return {"result": {"content": [{"type": "text", "text": f"{square_root(x):.12f}"}]}}


def main() -> None:
    for line in sys.stdin:
        request = json.loads(line)
        if "id" in request:
            outcome = answer(request["method"], request.get("params") or {})
            print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **outcome}), flush=True)


if __name__ == "__main__":
    main()
