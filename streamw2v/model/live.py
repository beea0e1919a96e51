"""`model.wv`: the vectors of a model that goes on learning."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from streamw2v.batch import Floats
from streamw2v.vectors import Found, Table, Vectors
from streamw2v.vectors.senses import SenseSource
from streamw2v.vectors.subwords import Speller
from streamw2v.vectors.table import best, cosines_of

if TYPE_CHECKING:
    from streamw2v.model import StreamingModel

_SCANS_PER_COPY = 3
_BLOCK_NUMBERS = 1 << 17  # stay in the cache


class LiveVectors(Vectors):
    """A view, not a copy. Looking a token up costs the same at any size of model.

    Repeated searches, `len` and the lists of all tokens need a table, which is copied again if the model
    has changed. Without `auto_refresh` it is copied only by `refresh`, so its owner can bound the cost.
    """

    table_type: ClassVar[type[Table]] = Table

    def __init__(self, model: "StreamingModel", auto_refresh: bool = True) -> None:
        self._model = model
        self._auto_refresh = auto_refresh
        self._version: int | None = None
        self._slots: dict[str, int] = {}  # of the published tokens asked for at one version of the model
        self._slots_version = model.version
        self._scans = model.version, 0
        self.min_count = model.settings.model.min_count
        self.vector_size = model.settings.model.vector_size
        state = model.weights.state()
        if "ngrams" in state:
            lowers = model.kind == "words" and model.fixed().get("the tokenizer", "text") == "text"
            self.speller = Speller(state["ngrams"], self.vector_size, lowers)
        if senses := model.trainer.senses:
            self.sense_source = SenseSource(senses.table._asdict(), model.lookup, state["scale"])

    def find_listed(self, tokens: Sequence[str]) -> Found:
        with self._model.lock:  # or a slot could pass to another token in between
            slots = self._model.lookup(tokens)
            known = slots >= 0
            return Found(known, self._model.vectors_at(slots[known]))

    def _lists(self, token: str) -> bool:
        with self._model.lock:
            return self._slot_of(token) >= 0

    def _listed_vector(self, token: str) -> Floats | None:
        with self._model.lock:
            slot = self._slot_of(token)
            return self._model.vectors_at(np.array([slot], np.int32))[0] if slot >= 0 else None

    def _slot_of(self, token: str) -> int:
        if self._slots_version != (version := self._model.version):
            self._slots, self._slots_version = {}, version
        slot = self._slots.get(token, -1)
        if slot < 0 and (slot := int(self._model.lookup([token])[0])) >= 0:
            self._slots[token] = slot
        return slot

    def _candidates(self, directions: Floats, count: int) -> Table:
        """One pass over the model's own rows costs far less than a copy, which only repeated searches earn."""
        model = self._model
        scans = self._scans[1] if self._scans[0] == model.version else 0
        if not (self._auto_refresh and self.outdated) or len(directions) > 1 or scans >= _SCANS_PER_COPY:
            return self.table
        self._scans = model.version, scans + 1
        slots = np.flatnonzero(model.vocabulary.state()["slots"]["count"] >= self.min_count).astype(np.int32)
        cosines, step = np.empty((1, len(slots)), np.float32), _BLOCK_NUMBERS // self.vector_size + 1
        for at in range(0, len(slots), step):
            cosines[0, at : at + step] = cosines_of(model.vectors_at(slots[at : at + step]), directions[0])
        published = model.published(among=np.sort(slots[best(cosines, count)[0][0]]))
        return Table(published.tokens, published.vectors, published.counts)

    @property
    def table(self) -> Table:
        if self._version is None or (self._auto_refresh and self.outdated):
            self.refresh()
        return self._table

    @property
    def outdated(self) -> bool:
        return self._version != self._model.version

    def refresh(self) -> None:
        """Copy the table. Searches on other threads use the old one until the new one is whole."""
        version = self._model.version  # read first, so that a change during the copy is not missed
        published = self._model.published()
        self._table = self.table_type(published.tokens, published.vectors, published.counts)
        self._version = version
