"""Tropical algebra on NumPy arrays and labelled xarray objects."""

from tropical.graphs.closures import closure, paths, route
from tropical.graphs.spectrum import eigen
from tropical.products import Witnessed, argmatmul, dot, matmul
from tropical.residuation import residuate
from tropical.squares import identity, power

__all__ = [
    "Witnessed",
    "argmatmul",
    "closure",
    "dot",
    "eigen",
    "identity",
    "matmul",
    "paths",
    "power",
    "residuate",
    "route",
]
