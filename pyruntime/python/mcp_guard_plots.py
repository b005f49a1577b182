"""A matplotlib backend whose show() saves the open figures in MCP_OUTPUT_DIR."""

import itertools
import os
from typing import Any

from matplotlib.backend_bases import FigureManagerBase
from matplotlib.backends.backend_agg import FigureCanvasAgg


class FigureManager(FigureManagerBase):
    def show(self) -> None:
        for number in itertools.count(1):
            try:
                with open(os.path.join(os.environ["MCP_OUTPUT_DIR"], f"figure-{number:03}.png"), "xb") as file:
                    self.canvas.figure.savefig(file, format="png")
            except FileExistsError:
                continue
            return


class FigureCanvas(FigureCanvasAgg):
    manager_class = FigureManager


def show(*args: Any, **kwargs: Any) -> None:
    """Save the figures and close them, as the user would have closed their windows."""
    from matplotlib import pyplot

    for number in pyplot.get_fignums():
        FigureManager.show(pyplot.figure(number).canvas.manager)  # type: ignore[arg-type]
    pyplot.close("all")
