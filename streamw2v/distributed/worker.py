"""A worker's side of a round. It keeps nothing of the model, so Ray can repeat any call on a new worker."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from streamw2v.batch import Batch, Floats, Ids, Sequences, Spans, Tokens
from streamw2v.config import ModelConfig
from streamw2v.distributed.messages import Loan, Tally, Update, as_delivered, packed
from streamw2v.distributed.shared import SharedModel
from streamw2v.errors import ConfigError
from streamw2v.formats import TextDecoder
from streamw2v.kernels import exchange
from streamw2v.kernels.exchange import Changes, Packed, Pull
from streamw2v.kernels.rows import ENERGY, STATISTICS
from streamw2v.model import StreamingWord2Vec
from streamw2v.model.noise import Noise
from streamw2v.model.trainer import Trainer
from streamw2v.model.vocabulary import Vocabulary, folded
from streamw2v.model.weights import Weights

_MOST_DISTINCT = 1 << 24
_DIRECTIONS = 24
_PULL_SAMPLE = 1024


def tally(decoder: TextDecoder, batches: Iterable[Batch]) -> Tally:
    vocabulary, receipts, total = Vocabulary(_MOST_DISTINCT), [], 0
    ids, offsets = [np.empty(0, np.int32)], [np.zeros(1, np.int64)]
    for batch in batches:
        decoded = decoder.decode(replace(batch, records=Spans.over(*batch.records)))
        listed, times, places = folded(decoded.tokens)
        slots = np.empty(listed.size, np.int32)
        if vocabulary.intern(listed, slots, 0, 0)[0] < listed.size:
            raise ConfigError(
                f"a round has over {_MOST_DISTINCT:,} distinct tokens: lower cluster.round_bytes"
            )
        vocabulary.count(slots, times, 0.0)
        ids.append(slots.take(places))
        offsets.append(decoded.offsets[1:] + total)
        total += decoded.tokens.size
        receipts.append(_receipt(decoded))
    slots = vocabulary.held()  # a new vocabulary hands them out from 0 up
    sequences = Sequences(np.concatenate(ids), np.concatenate(offsets))
    counts = vocabulary.slots["count"][slots]
    return Tally(receipts, vocabulary.tokens(slots), counts, vocabulary.digests(slots), sequences)


def warm_up(config: ModelConfig) -> None:
    """Load or compile the kernels of both sides, by a round on a throw-away model."""
    model = StreamingWord2Vec(vector_size=config.vector_size, negative=config.negative, max_vocab_size=2)
    shared = SharedModel(model)
    loan, claim = shared.lend(tally(TextDecoder(model.settings.input), [Batch(Spans.of([b"a b"]), str)]))
    shared.settle(claim, Borrower(model.settings.model).train(loan))


def _receipt(decoded: Tokens) -> Tokens:
    """The records' text goes back to the driver only if the dead letters need it."""
    batch = decoded.batch
    if not decoded.rejects:
        batch = replace(batch, records=Spans.over(b"", *batch.records[1:]), locate=str, head=b"")
    return replace(decoded, batch=batch, tokens=Spans.of([]), offsets=np.zeros(1, np.int64))


class Borrower:
    """Runs the ordinary trainer on lent rows."""

    def __init__(self, config: ModelConfig) -> None:
        self._config = config
        self._make_room(2)

    def train(self, loan: Loan) -> Update:
        if len(loan.masses) > self._vocabulary.capacity:
            self._make_room(2 * len(loan.masses))
        weights, trainer, tokens = self._weights, self._trainer, len(loan.weights)
        self._vocabulary.slots["weight"][:tokens] = loan.weights
        self._noise.rebuild(np.arange(len(loan.masses), dtype=np.int32), loan.masses, loan.seed)
        known, new = (np.flatnonzero(mask).astype(np.int32) for mask in (loan.known, ~loan.known))
        weights.begin(new, loan)
        inputs = _Borrowed(weights.inputs, known[known < tokens], loan.inputs, new)
        outputs = _Borrowed(weights.outputs, known, loan.outputs, new)
        sequences = Sequences(*map(np.array, loan.sequences))  # the kernels are compiled for writable arrays
        trainer.measure(sequences, loan.seed)
        trainer.train(sequences, loan.threshold, loan.seed, loan.position)
        trainer.finish()
        changes = inputs.changes(), outputs.changes()
        try:
            pulls = _pull(weights.outputs, changes[1]), _pull(weights.inputs, changes[0])
        except np.linalg.LinAlgError:
            raise trainer.divergence() from None
        return Update(*changes, *pulls, trainer.loss)

    def _make_room(self, rows: int) -> None:
        config = self._config.model_copy(update={"max_vocab_size": rows})
        self._vocabulary, self._noise = Vocabulary(rows), Noise(rows, exponent=1.0)
        self._weights = _Scratch(config, self._vocabulary)
        self._trainer = Trainer(config, self._vocabulary, self._noise, self._weights)


def _pull(rows: Floats, changes: Changes) -> Pull:
    """Of some rows on the other matrix. Each counts by the errors that it took part in."""
    size = changes.vectors.shape[1]
    errors = np.cumsum(np.abs(changes.after[:, ENERGY] - changes.before[:, ENERGY]), dtype=np.float64)
    sample = rows[errors.searchsorted(np.linspace(0, errors.max(initial=0), _PULL_SAMPLE)), :size]
    strengths, vectors = np.linalg.eigh(sample.T @ sample / _PULL_SAMPLE)
    strengths, kept = np.maximum(strengths[::-1], 0), min(_DIRECTIONS, size - 1)
    directions = np.zeros((kept, rows.shape[1]), np.float32)
    directions[:, :size] = vectors.T[::-1][:kept]
    return as_delivered(Pull(directions, np.append(strengths[:kept], strengths[kept:].mean())))


class _Scratch(Weights):
    def begin(self, new: Ids, loan: Loan) -> None:
        """Give new tokens the first vectors that the driver will give them too."""
        self.bias = loan.bias
        self.wipe(new)
        self._randomise(self.inputs, self.outputs, new, np.array(loan.digests))


class _Borrowed:
    """Puts lent rows into a matrix, and later tells how they and the new rows have changed."""

    def __init__(self, rows: Floats, known: Ids, lent: Packed, new: Ids) -> None:
        exchange.unpack(lent, rows, known)
        self._rows, self._shape = rows, (len(known) + len(new), lent.vectors.shape[1])
        self._before = ((known, lent), (new, packed(rows, new, self._shape[1])))

    def changes(self) -> Changes:
        before, after = np.empty((2, self._shape[0], STATISTICS), np.float32)
        changes = Changes(np.empty(self._shape, np.uint16), before, after)
        for slots, rows in self._before:
            exchange.subtract(self._rows, slots, rows, changes)
        return as_delivered(changes)
