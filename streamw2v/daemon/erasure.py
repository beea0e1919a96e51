"""Erasing tokens from a whole model folder."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from streamw2v.batch import Spans
from streamw2v.config import Settings
from streamw2v.daemon.dead_letters import DeadLetters
from streamw2v.daemon.models import open_model
from streamw2v.snapshots import Snapshot, Store


@dataclass
class Erasure:
    """What became of one token."""

    held: bool = False  # by any snapshot
    pieces: list[str] = field(default_factory=list)  # the several tokens that it was learned as, which stay


def erase(store: Store, tokens: Sequence[str]) -> dict[str, Erasure]:
    """Forget `tokens` in all kept snapshots at once.

    A token also goes in the form that the built-in tokenizer gives it: "Alice" is "alice" in a text model.
    """
    erasures = {token: Erasure() for token in tokens}

    def without_tokens(snapshot: Snapshot) -> Snapshot:
        model = open_model(snapshot, Settings())
        # A function that a folder names is never run.
        splits = {token: [] if model.settings.input.tokenizer else model.split(token) for token in erasures}
        for token, split in splits.items():
            before = len(model.vocabulary)
            model.forget([token, *split] if len(split) == 1 else [token])
            erasures[token].held |= len(model.vocabulary) < before
        for token, split in splits.items():
            if len(split) > 1 and model.vocabulary.find(Spans.of([*map(str.encode, split)])).min() >= 0:
                erasures[token].pieces = split
        return model.capture()()

    DeadLetters(store.folder).erase(tokens)
    store.rewrite(without_tokens)
    return erasures
