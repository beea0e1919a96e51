"""What `rollback` and `forget` share."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from streamw2v.config import load_config
from streamw2v.snapshots import Store
from streamw2v.snapshots.folder import require_model


@contextmanager
def maintaining(model_dir: Path, config_file: Path | None, overrides: Sequence[str]) -> Iterator[Store]:
    """Lock a model that exists, and afterwards bring its mirror into line."""
    mirror = load_config(config_file, overrides).snapshot.mirror
    require_model(model_dir)
    with Store(model_dir) as store:
        yield store
        if mirror:
            from streamw2v.snapshots.mirror import sync

            sync(model_dir, mirror)
