# Put on PYTHONPATH by mcp-guard. Every Python parses this file, even 2.7, so it holds no newer syntax.
import os
import sys

if sys.version_info >= (3, 7):
    __import__("mcp_guard_imports")
    # Only the script itself unwinds: neither a launcher before it, nor a worker that it starts.
    if getattr(sys, "argv", [""])[0] == os.environ.get("MCP_GUARD_SCRIPT"):
        del os.environ["MCP_GUARD_SCRIPT"]
        __import__("mcp_guard_unwind").install()

_path, _this = sys.path[:], sys.modules.pop(__name__)
sys.path[:] = [_entry for _entry in _path if _entry != os.path.dirname(__file__)]
try:
    __import__("sitecustomize")  # the one that this file hides
except ImportError as _error:
    if getattr(_error, "name", "sitecustomize") != "sitecustomize":
        raise
finally:
    sys.path.insert(_path.index(os.path.dirname(__file__)), os.path.dirname(__file__))
    sys.modules.setdefault(__name__, _this)  # the import that is under way expects an entry
