"""Arithmetic on whole rows, statistics and padding included."""

import numpy as np

from streamw2v.batch import Floats
from streamw2v.kernels.jit import helper
from streamw2v.kernels.lanes import LANES, half_sums, load, ones, store
from streamw2v.kernels.rows import Layout, row_stride, vector_size


@helper
def dot(layout: Layout, row: Floats, other: Floats) -> np.float32:
    """The product of the two rows' vectors."""
    total = ones(0)
    for column in range(0, row_stride(layout), LANES):
        total = total + _vector_lanes(layout, row, column) * load(other, column)
    first, second = half_sums(total)
    return first + second  # type: ignore[no-any-return]


@helper
def add_to(layout: Layout, row: Floats, factor: float | np.float32, other: Floats) -> None:
    """Add a multiple of another row's vector to a row's."""
    for column in range(0, row_stride(layout), LANES):
        store(row, column, load(row, column) + _vector_lanes(layout, other, column) * factor)


@helper
def clear(layout: Layout, row: Floats) -> None:
    for column in range(0, row_stride(layout), LANES):
        store(row, column, ones(0))


@helper
def _vector_lanes(layout: Layout, row: Floats, column: int) -> Floats:
    inside = min(max(vector_size(layout) - column, 0), LANES)
    if inside == LANES:
        return load(row, column)  # type: ignore[no-any-return]
    return load(row, column) * ones((1 << inside) - 1)  # type: ignore[no-any-return]
