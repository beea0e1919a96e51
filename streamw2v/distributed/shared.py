"""The driver's side of a round: lending rows, and taking in what was learned."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamw2v.batch import Ids, Offsets, Sequences, Spans
from streamw2v.distributed.messages import Loan, Tally, Update, packed
from streamw2v.kernels import exchange
from streamw2v.kernels.noise import sample
from streamw2v.model import StreamingWord2Vec

_FEWEST_DRAWS = 256
_TOKENS_PER_DRAW = 16
_OUTSIDE = 0.2  # at full mass, the few that are drawn would be pushed away far too often


class Claim(NamedTuple):
    """Where a loan's rows go back to."""

    tally: Tally | None  # None in a further epoch, which counts nothing
    slots: Ids  # of all rows, when they were lent
    born: Offsets  # tells whether each slot still holds the same token
    settled: int  # rounds that had been settled then


class SharedModel:
    """Lending leaves the model as it is and settling does all, so between calls the model is a consistent cut."""

    def __init__(self, model: StreamingWord2Vec) -> None:
        self._model = model
        self._settled = 0
        self.lent_tokens = 0  # of news that is not settled yet

    def lend(self, tally: Tally) -> tuple[Loan, Claim]:
        model, (ids, offsets) = self._model, tally.sequences
        slots = model.vocabulary.find(Spans.over(*tally.tokens))
        if len(banned := model.vocabulary.state()["banned"]):
            ids = np.where(np.isin(tally.digests, banned)[ids], -1, ids)
        loan = self._lend(Sequences(ids, offsets), slots, tally)
        self.lent_tokens += len(ids)
        return loan

    def lend_again(self, sequences: Sequences) -> tuple[Loan, Claim]:
        """For sequences of the model's own slots."""
        ids, offsets = sequences
        rows = np.full(self._model.vocabulary.used + 1, -1, np.int32)
        rows[ids] = 0
        slots = np.flatnonzero(rows[:-1] == 0).astype(np.int32)
        rows[slots], rows[-1] = np.arange(len(slots)), -1
        return self._lend(Sequences(rows[ids], offsets), slots, None)

    def settle(self, claim: Claim, update: Update) -> None:
        """Count the round's tokens, add its changes to their rows, and take its positions."""
        model, tally = self._model, claim.tally
        position, slots = model.tokens, claim.slots.copy()
        counted = model.count(Spans.over(*tally.tokens), tally.counts) if tally else slots[:0]
        slots[model.vocabulary.slots["born"][slots] != claim.born] = -1
        slots[: len(counted)] = counted
        weights, rule, others = model.weights, model.trainer.rule, self._settled - claim.settled
        self._settled += 1
        tokens = slots[: len(update.inputs.vectors)]
        exchange.merge(weights.layout, update.inputs, update.on_inputs, weights.inputs, tokens, rule, others)
        exchange.merge(
            weights.layout, update.outputs, update.on_outputs, weights.outputs, slots, rule, others
        )
        model.version += 1
        if tally:
            ids, offsets = tally.sequences
            self.lent_tokens -= len(ids)
            model.retain(Sequences(counted.take(ids), offsets), position)
            model.trainer.loss = update.loss or model.loss
            for receipt in tally.receipts:
                model.learn(receipt)

    def _lend(self, sequences: Sequences, slots: Ids, tally: Tally | None) -> tuple[Loan, Claim]:
        model, config, seed = self._model, self._model.settings.model, self._model.next_seed()
        records, news = model.vocabulary.slots, len(sequences.ids) if tally else 0
        weights = np.where(slots >= 0, records["weight"][slots], 0) + (tally.counts if tally else 0)
        others, masses = self._other_noise(slots, len(sequences.ids), seed)
        rows = np.concatenate([slots, others])
        loan = Loan(
            sequences,
            weights,
            masses=np.concatenate([np.maximum(weights, 1) ** config.ns_exponent, masses]),
            known=rows >= 0,
            digests=tally.digests[slots < 0] if tally else np.empty(0, np.uint64),
            inputs=packed(model.weights.inputs, slots[slots >= 0], config.vector_size),
            outputs=packed(model.weights.outputs, rows[rows >= 0], config.vector_size),
            threshold=model.counts.threshold + config.sample * news,
            bias=model.weights.bias,
            seed=seed,
            position=model.tokens + self.lent_tokens if tally else -1,
        )
        return loan, Claim(tally, rows, records["born"][rows], self._settled)

    def _other_noise(self, slots: Ids, tokens: int, seed: int) -> tuple[Ids, NDArray[np.float64]]:
        """A sample of the tokens outside a round, and the mass that each stands for.

        Drawing from the whole vocabulary would touch, and so exchange, several times the round's own rows.
        """
        noise = self._model.noise
        draws = np.empty(_FEWEST_DRAWS + tokens // _TOKENS_PER_DRAW if len(noise.table) else 0, np.int32)
        sample(noise.table, seed, draws)
        others, times = np.unique(draws[~np.isin(draws, slots, kind="table")], return_counts=True)
        return others, _OUTSIDE * times * noise.state()["total"] / max(len(draws), 1)
