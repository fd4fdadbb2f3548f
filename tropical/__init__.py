"""Tropical algebra on NumPy arrays and labelled xarray objects."""

from tropical.products import Witnessed, argmatmul, dot, matmul

__all__ = ["Witnessed", "argmatmul", "dot", "matmul"]
