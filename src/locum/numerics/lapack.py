"""Triangular BLAS and LAPACK, in place on C-ordered arrays and with the GIL released.

`scipy.linalg.lapack` holds the GIL, so threads would take turns. These are the same routines, reached through
the pointers that SciPy publishes for Cython. A C-ordered lower triangle is Fortran's upper one.
"""

import ctypes
from collections.abc import Callable
from functools import cache

import numpy as np
from numba.extending import get_cython_function_address

from locum.numerics.arrays import Matrix
from locum.numerics.threads import blas_for

_LEAF = 72


@cache
def _routine(library: str, name: str, arguments: int) -> Callable[..., None]:
    address = get_cython_function_address(f"scipy.linalg.cython_{library}", name)
    return ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * arguments)(address)


def _integer(value: int) -> object:
    return ctypes.byref(ctypes.c_int(value))


def _address(matrix: Matrix, shape: tuple[int, int]) -> int:
    if matrix.shape != shape or matrix.dtype != np.float64 or not matrix.flags.c_contiguous:
        raise TypeError(f"expected a C-ordered float64 array of shape {shape}")
    return matrix.ctypes.data


def _on_triangle(name: str, matrix: Matrix) -> bool:
    count, info = len(matrix), ctypes.c_int()
    size, address = _integer(count), _address(matrix, (count, count))
    _routine("lapack", name, 5)(b"U", size, address, size, ctypes.byref(info))
    return info.value == 0


def factorise(matrix: Matrix) -> bool:
    """Replace the lower triangle by its Cholesky factor. False if the matrix is not positive definite."""
    return _on_triangle("dpotrf", matrix) and bool(np.isfinite(matrix[-1, -1]))


def invert_factorised(factor: Matrix) -> bool:
    """Replace a Cholesky factor by the lower triangle of its matrix's inverse, as `potri` does."""
    return invert_triangle(factor) and _on_triangle("dlauum", factor)


def invert_triangle(factor: Matrix) -> bool:
    """Replace the lower triangle by its own inverse. Recursive halving turns most of the work into products, which
    OpenBLAS does three times as fast as its own `trtri`."""
    stride, first = len(factor), _address(factor, (len(factor), len(factor)))
    leading, info = _integer(stride), ctypes.c_int()
    invert, multiply = _routine("lapack", "dtrtri", 6), _routine("blas", "dtrmm", 11)

    def invert_block(start: int, size: int) -> bool:
        corner = first + 8 * start * (stride + 1)
        if size <= _LEAF:
            invert(b"U", b"N", _integer(size), corner, leading, ctypes.byref(info))
            return info.value == 0
        half = size // 16 * 8
        if not (invert_block(start, half) and invert_block(start + half, size - half)):
            return False
        between, shape = corner + 8 * half * stride, (_integer(half), _integer(size - half))
        for side, sign, triangle in ((b"L", -1.0, corner), (b"R", 1.0, between + 8 * half)):
            scale = ctypes.byref(ctypes.c_double(sign))
            multiply(side, b"U", b"N", b"N", *shape, scale, triangle, leading, between, leading)
        return True

    return invert_block(0, stride)


def inverse_cholesky(gram: Matrix) -> Matrix | None:
    """L⁻¹ for `gram = L Lᵀ`, if it is positive definite. `gram` is overwritten."""
    with blas_for(len(gram)):
        return np.tril(gram) if factorise(gram) and invert_triangle(gram) else None


def _with_triangle(name: str, rows: Matrix, factor: Matrix, transposed: bool) -> Matrix:
    count, size = rows.shape
    if rows.size:
        _routine("blas", name, 11)(
            *(b"L", b"U", b"T" if transposed else b"N", b"N"),
            *(_integer(size), _integer(count), ctypes.byref(ctypes.c_double(1.0))),
            *(_address(factor, (size, size)), _integer(size), _address(rows, (count, size)), _integer(size)),
        )
    return rows


def times_triangle(rows: Matrix, factor: Matrix, transposed: bool = False) -> Matrix:
    """Replace `rows` by `rows @ L`, or `rows @ L.T`, for the lower triangle L of `factor`."""
    return _with_triangle("dtrmm", rows, factor, transposed)


def over_triangle(rows: Matrix, factor: Matrix, transposed: bool = False) -> Matrix:
    """Replace `rows` by `rows @ inv(L)`, or by `rows @ inv(L).T`, which is L⁻¹ applied to each row."""
    return _with_triangle("dtrsm", rows, factor, transposed)


def times_symmetric(rows: Matrix, lower: Matrix) -> Matrix:
    """`rows @ S`, for the symmetric S whose lower triangle is given."""
    count, size = rows.shape
    product, one, zero = np.empty(rows.shape), ctypes.c_double(1.0), ctypes.c_double(0.0)
    _routine("blas", "dsymm", 12)(
        *(b"L", b"U", _integer(size), _integer(count), ctypes.byref(one)),
        *(_address(lower, (size, size)), _integer(size), _address(rows, rows.shape), _integer(size)),
        *(ctypes.byref(zero), _address(product, rows.shape), _integer(size)),
    )
    return product
