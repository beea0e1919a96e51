"""Erasing tokens from a whole model folder."""

from collections.abc import Sequence

from streamw2v.config import Settings
from streamw2v.daemon.dead_letters import DeadLetters
from streamw2v.daemon.models import open_model
from streamw2v.snapshots import Snapshot, Store


def erase(store: Store, tokens: Sequence[str]) -> dict[str, bool]:
    """Forget `tokens` in all kept snapshots at once. Returns whether any of them held each token.

    A token also goes in the form that the tokenizer gives it: "Alice" is "alice" in a text model.
    """
    held = dict.fromkeys(tokens, False)

    def without_tokens(snapshot: Snapshot) -> Snapshot:
        model = open_model(snapshot, Settings())
        for token in held:
            split = model.split(token)
            before = len(model.vocabulary)
            model.forget([token, *split] if len(split) == 1 else [token])
            held[token] |= len(model.vocabulary) < before
        return model.capture(copy=False)()

    DeadLetters(store.folder).erase(tokens)
    store.rewrite(without_tokens)
    return held
