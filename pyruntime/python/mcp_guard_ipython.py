"""Stands in for IPython.display where IPython is not installed."""

from __future__ import annotations

import os
from typing import Any

from mcp_guard_display import display

__all__ = ["HTML", "SVG", "Image", "Latex", "Markdown", "Math", "clear_output", "display"]


def clear_output(wait: bool = False) -> None:
    """Do nothing, since a result has all that its cell showed."""


class Shown:
    kind = ""

    def __init__(self, data: Any = None, filename: Any = None, **options: Any) -> None:
        if filename is None and isinstance(data, (str, os.PathLike)) and os.path.isfile(data):
            filename = data
        if filename is not None:
            with open(filename, "rb") as file:
                data = file.read()
        if data is None:
            raise ValueError("without IPython, give data or a filename")
        self.data = data

    def __repr__(self) -> str:
        return f"<IPython.display.{type(self).__name__} object>"

    def _repr_mimebundle_(self, **options: Any) -> dict[str, Any]:
        return {self.kind: self.data.decode() if isinstance(self.data, bytes) else self.data}


class Markdown(Shown):
    kind = "text/markdown"


class HTML(Shown):
    kind = "text/html"


class SVG(Shown):
    kind = "image/svg+xml"


class Latex(Shown):
    kind = "text/latex"


class Math(Shown):
    def _repr_mimebundle_(self, **options: Any) -> dict[str, Any]:
        return {"text/latex": f"$\\displaystyle {self.data.strip('$')}$"}


class Image(Shown):
    def _repr_mimebundle_(self, **options: Any) -> dict[str, Any]:
        if isinstance(self.data, str) and "." in self.data:  # Base64 has no dot.
            raise FileNotFoundError(self.data)
        return {"image/jpeg" if self.data[:2] == b"\xff\xd8" else "image/png": self.data}
