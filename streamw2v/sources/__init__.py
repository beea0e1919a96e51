"""Where records come from: files, pipes and Kafka."""

from typing import TYPE_CHECKING

import numpy as np

from streamw2v.batch import Positions
from streamw2v.sources.base import BATCH_BYTES
from streamw2v.sources.base import Source as Source

if TYPE_CHECKING:
    from streamw2v.config import InputConfig, SourceConfig

# Once glibc has freed a block this large, it keeps the batches' memory for reuse. Until then it gives that back
# to the system after most batches, and faults it in again. See M_MMAP_THRESHOLD in mallopt(3).
np.empty(16 * BATCH_BYTES, np.uint8)


def open_source(source: "SourceConfig", input: "InputConfig", positions: Positions) -> Source:
    """Open the configured source at `positions`, which come from a snapshot and are empty for a new model."""
    if source.files:
        from streamw2v.sources.files import FileSource

        return FileSource(source.files, input, positions)
    from streamw2v.sources.kafka import KafkaSource

    assert source.kafka
    return KafkaSource(source.kafka, input, positions)
