from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray


@dataclass(frozen=True)
class Score:
    metric: str
    value: float | None  # None if too few cases are covered to work it out
    covered: int  # cases whose tokens all have vectors
    total: int
    details: dict[str, float] = field(default_factory=dict)

    @property
    def coverage(self) -> float:
        return self.covered / max(self.total, 1)


def ranks(values: ArrayLike) -> NDArray[Any]:
    """From 1 for the lowest. Equal values share the mean of their ranks."""
    _, which, counts = np.unique(values, return_inverse=True, return_counts=True)
    return np.asarray(np.cumsum(counts) - (counts - 1) / 2)[which]
