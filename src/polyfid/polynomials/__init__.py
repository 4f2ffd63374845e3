"""Orthonormal polynomials: recurrences, index sets, and the compiled kernels that evaluate them."""

from polyfid.polynomials.basis import Basis, Expansion
from polyfid.polynomials.index_sets import IndexSet
from polyfid.polynomials.standard_sets import hyperbolic_cross, tensor_product, total_degree

__all__ = ["Basis", "Expansion", "IndexSet", "hyperbolic_cross", "tensor_product", "total_degree"]
