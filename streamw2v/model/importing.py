"""Starting a model from vectors that were trained elsewhere."""

import logging
import unicodedata
from typing import Any, TypeVar

import numpy as np

from streamw2v.batch import Floats, Spans
from streamw2v.config import ModelConfig, Settings, settings_from_keywords
from streamw2v.errors import ConfigError, InputError
from streamw2v.kernels.rows import ENERGY
from streamw2v.model.sequences import SequenceModel
from streamw2v.vectors import Table
from streamw2v.vectors.table import Counts, Rows
from streamw2v.vectors.word2vec import usable_rows

log = logging.getLogger(__name__)

Model = TypeVar("Model", bound=SequenceModel)

# Chosen by the score after a further million tokens, which `benchmarks.vectors` measures.
_LENGTH = 4  # of rows, as the step sizes expect it
_SETTLED_ENERGY = 3e4  # gives about the least step
_INPUT_ENERGY, _INPUT_ENERGY_PER_SIGHTING = 2000, 20
_OUTPUT_ENERGY, _OUTPUT_ENERGY_PER_SIGHTING = 50, 4

_CASED_SHARE = 0.01  # more than a few markers such as <UNK>
_FREQUENT = 10_000


def from_gensim(cls: type[Model], source: Any, **keywords: Any) -> Model:
    """Go on from a gensim model or its `KeyedVectors`. Keywords replace the settings that it had."""
    keyed = getattr(source, "wv", source)
    if not hasattr(keyed, "index_to_key"):
        raise InputError(f"from_gensim takes a Word2Vec or KeyedVectors, not a {type(source).__name__}")
    inherited = {
        name: value
        for name in ("window", "negative", "ns_exponent", "min_count", "sample")
        if (value := getattr(source, name, None)) is not None and _is_valid(name, value)
    }
    tokens = usable_rows([str(key).encode() for key in keyed.index_to_key], "utf-8", "the gensim model")
    rows = np.fromiter(tokens.values(), np.int64)
    counts = keyed.expandos.get("count")
    # gensim gives the tokens of a file without counts their ranks, counted down.
    if counts is not None and np.array_equal(counts, np.arange(len(counts), 0, -1)):
        counts = None
    table = Table(Spans.of(list(tokens)), keyed.vectors[rows], None if counts is None else counts[rows])
    outputs = source.syn1neg[rows] if hasattr(source, "syn1neg") else None
    return from_vectors(cls, table, settings_from_keywords(inherited | keywords, *cls.sections), outputs)


def from_vectors(cls: type[Model], table: Table, settings: Settings, outputs: Floats | None = None) -> Model:
    """A model that publishes exactly these vectors, and moves them gently from there."""
    if not len(table):
        raise InputError("there are no vectors to import: train them first")
    if not all(np.isfinite(table.vectors(block)).all() for block in table.blocks()):
        raise InputError("some of the vectors are not finite, so training cannot go on from them")
    if settings.model.own_rows or settings.model.subwords:
        raise ConfigError(
            "imported vectors each need a row of their own: leave model.own_rows and model.subwords unset"
        )
    keys = table.index_to_key
    cased = sum(key != key.lower() for key in keys) > _CASED_SHARE * len(keys)
    model = cls(_fitted(settings, table, cased))
    input, capacity = model.settings.input, model.settings.model.max_vocab_size
    folds = cased and input.format != "tokens" and not input.tokenizer
    tokens, rows = _lower_cased(keys) if folds else (table.tokens, np.arange(len(table)))
    if len(rows) > capacity:
        log.warning(
            "Kept the first %d of %d tokens: raise model.max_vocab_size to keep all", capacity, len(rows)
        )
        tokens, rows = tokens.take(slice(capacity)), rows[:capacity]
    _fill(model, tokens, table, rows, outputs)
    return model


def _is_valid(name: str, value: Any) -> bool:
    """gensim has values, such as `negative=0`, that mean nothing here."""
    try:
        settings_from_keywords({name: value}, "model")
    except ConfigError:
        return False
    return True


def _fitted(settings: Settings, table: Table, cased: bool) -> Settings:
    """Fill in what the user left unset from the vectors."""
    room = max(ModelConfig().max_vocab_size, len(table) * 5 // 4)
    defaults: dict[str, Any] = {"model": {"vector_size": table.vector_size, "max_vocab_size": room}}
    if cased and not (settings.input.format or settings.input.field or settings.input.tokenizer):
        defaults["input"] = {"format": "tokens"}
        log.info(
            "These tokens have capitals, so the model will read the format `tokens`, which keeps them. "
            "To go on with raw text, import with --format text, which lower-cases them"
        )
    settings = settings.resolved(defaults)
    if settings.model.vector_size != table.vector_size:
        raise ConfigError(
            f"these vectors have {table.vector_size} numbers, not {settings.model.vector_size}: "
            "leave model.vector_size unset"
        )
    return settings


def _lower_cased(keys: list[str]) -> tuple[Spans, Rows]:
    """Spell tokens as the text format does, or it would never train them. The most frequent spelling wins."""
    rows: dict[bytes, int] = {}
    for row, key in enumerate(keys):
        rows.setdefault(unicodedata.normalize("NFC", key).replace("İ", "i").lower().encode(), row)
    log.warning(
        "Lower-cased the tokens for raw text, which left out %d rarer spellings", len(keys) - len(rows)
    )
    return Spans.of(list(rows)), np.fromiter(rows.values(), np.int64)


def _fill(model: SequenceModel, tokens: Spans, table: Table, rows: Rows, outputs: Floats | None) -> None:
    weights, size = model.weights, table.vector_size
    slots = np.empty(len(rows), np.int32)
    model.admit(tokens, slots)
    counts = _counts(table, rows, model.settings.model.min_count)
    model.vocabulary.slots["count"][slots] = model.vocabulary.slots["weight"][slots] = counts
    model.counts.total = float(counts.sum())
    model.noise.rebuild(slots, counts.astype(np.float64), model.next_seed())

    if outputs is None:
        # Output rows start at zero and learn fast, so they fit the vectors before they can pull at them.
        weights.scale = _scale(table.vectors(rows[:_FREQUENT]))
        weights.inputs[slots, ENERGY], weights.outputs[slots, ENERGY] = _SETTLED_ENERGY, _OUTPUT_ENERGY
    else:
        weights.outputs[slots, :size], weights.bias = outputs[rows], 0  # they were trained without one
        weights.inputs[slots, ENERGY] = _INPUT_ENERGY + _INPUT_ENERGY_PER_SIGHTING * counts
        weights.outputs[slots, ENERGY] = _OUTPUT_ENERGY + _OUTPUT_ENERGY_PER_SIGHTING * counts
    for block in table.blocks(len(rows)):
        weights.inputs[slots[block], :size] = table.vectors(rows[block]) / weights.scale
    weights.maturity = 0  # publish input rows alone, also for new tokens, so that all share one space
    model.version += 1


def _counts(table: Table, rows: Rows, min_count: int) -> Counts:
    """Enough to publish every token. Without real ones, Zipf's law keeps the file's order."""
    if table.counts is None:
        return min_count * len(rows) // np.arange(1, len(rows) + 1)
    return np.maximum(table.counts[rows], min_count).astype(np.int64)


def _scale(vectors: Floats) -> float:
    """How much longer these are than rows should be, as a power of two, which divides without rounding."""
    length = np.linalg.norm(vectors, axis=1).mean()
    return float(2 ** np.round(np.log2(length / _LENGTH))) if length else 1.0
