"""Counter-based random numbers (SplitMix64): draw `n` of a seed is a pure function of both."""

import numpy as np

from streamw2v.kernels.jit import helper

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


@helper
def mix(value: int | np.uint64) -> np.uint64:
    """Scramble 64 bits, one to one."""
    bits = np.uint64(value)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@helper
def draw(seed: int | np.uint64, n: int) -> np.uint64:
    """64 random bits. They also serve as the seed of an independent stream."""
    return mix(np.uint64(seed) + np.uint64(n + 1) * _GOLDEN)


@helper
def below(bits: np.uint64, bound: int) -> int:
    """A uniform integer in [0, bound), for a bound under 2**32, from the upper half of `bits`."""
    return np.int64(((bits >> np.uint64(32)) * np.uint64(bound)) >> np.uint64(32))  # type: ignore[return-value]


@helper
def uniform(bits: np.uint64) -> float:
    """A uniform number in [0, 1), from the lower half of `bits`."""
    return np.int64(bits & np.uint64(0xFFFFFFFF)) * 2.0**-32
