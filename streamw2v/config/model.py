import os
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from streamw2v.config.base import Count, Duration, Section


class ModelConfig(Section):
    vector_size: Annotated[Count, Field(le=4096)] = 100
    """Numbers in a vector. Fixed for a model's life."""
    window: Annotated[Count, Field(le=1000)] = 5
    """The farthest that a context token lies from its centre."""
    negative: Annotated[Count, Field(le=1000)] = 5
    """Noise tokens drawn for each window."""
    sample: Annotated[float, Field(ge=0, lt=1)] = 1e-3
    """Tokens with a larger share of the stream than this are thinned out; 0 keeps all."""
    ns_exponent: Annotated[float, Field(ge=-2, le=2)] = 0.75
    """Noise tokens are drawn in proportion to their count to this power."""
    min_count: Count = 5
    """Sightings before a token is published. It is trained from the first."""
    max_vocab_size: Annotated[Count, Field(ge=2, le=1 << 30)] = 1_000_000
    """The most tokens held, published or not. It can be raised later."""
    workers: Annotated[Count, Field(le=1024)] | None = None
    """Training threads; by default one for each CPU. With 1, results repeat bit for bit."""
    seed: Annotated[int, Field(ge=0, lt=1 << 63)] = 1
    """Seeds all random choices."""
    alpha: Annotated[float, Field(gt=0)] = 1.2
    """The learning rate. A token's step starts at about a fifth of this, and shrinks as its squared errors add up."""
    min_alpha: Annotated[float, Field(ge=0)] = 0.001
    """The floor under every step, so that learning never stops."""
    init_scale: Annotated[float, Field(gt=0, le=100)] = 15.0
    """A new vector's numbers are uniform within this over `vector_size`."""
    half_life: Count | Literal["auto", "off"] = "auto"
    """Tokens of stream after which a sighting counts half; `auto` is 50 times `max_vocab_size`."""
    expire_after: Duration | None = None
    """Remove tokens that have not been seen for this long. The clock runs only while records arrive."""
    replay: Annotated[float, Field(ge=0, le=100)] | Literal["auto"] = "auto"
    """Past tokens rehearsed for each new one; `auto` rehearses only while the daemon is idle."""
    replay_size: Count = 20_000_000
    """The most past tokens kept for rehearsal, at four bytes each."""
    subwords: bool = False
    """Learn character n-grams too, so that unseen and misspelt words get vectors. Fixed for a model's life."""
    own_rows: Annotated[Count, Field(le=1 << 29)] | None = None
    """Only this many of the most frequent tokens own rows, and the rest share hashed ones. Fixed too."""
    shared_rows: Annotated[Count, Field(le=1 << 30)] = 500_000
    """Rows in the hashed table of `subwords` or `own_rows`. Fixed too."""
    senses: Annotated[Count, Field(ge=2, le=32)] | Literal["auto"] | None = None
    """Senses for each frequent word (MSSG); `auto` opens one when a context fits none (NP-MSSG)."""
    sense_words: Annotated[Count, Field(le=1 << 24)] = 5000
    """How many of the most frequent words have senses."""

    @model_validator(mode="after")
    def _one_hashed_table(self) -> Self:
        if self.subwords and self.own_rows:
            raise ValueError("subwords is for words and own_rows for ids: set only one of them")
        return self

    @property
    def threads(self) -> int:
        if self.workers:
            return self.workers
        return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
