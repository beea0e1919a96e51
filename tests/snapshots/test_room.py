from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from streamw2v.daemon.snapshotter import Room


@pytest.mark.parametrize("sizes", [[0], [100], [20 << 20, 39 << 20], [100, 40 << 20]])
def test_copies_are_exact_and_apart_however_the_model_grew(sizes):
    noise = np.random.default_rng(0).integers(256, size=sizes[-1], dtype=np.uint8)
    arrays = [noise[:3], np.array(7), noise, np.arange(12.0).reshape(3, 4).T, np.empty((0, 4)), noise[::-1]]
    with ThreadPoolExecutor(1) as thread:
        room = Room(thread)
        for size in sizes:
            while not room.ready_for(size):
                thread.submit(int).result()
    for array, copy in zip(arrays, [room.copy(array) for array in arrays], strict=True):
        assert np.array_equal(array, copy) and not np.shares_memory(array, copy)
