"""A FastMCP server that starts as slowly as its imports make it."""

import ase.build
import matplotlib.pyplot as plt
from ase.calculators.emt import EMT
from ase.visualize.plot import plot_atoms
from fastmcp import FastMCP

server = FastMCP("heavy")


@server.tool
def energy(element: str) -> float:
    """Give the energy of an element's crystal, in eV."""
    return float(EMT().get_potential_energy(ase.build.bulk(element)))


@server.tool
def draw(element: str, path: str) -> None:
    """Save a picture of an element's crystal."""
    plot_atoms(ase.build.bulk(element))
    plt.savefig(path)


server.run(show_banner=False)
