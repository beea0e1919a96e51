"""What `rollback` and `forget` share."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from streamw2v.config import load_config
from streamw2v.snapshots import Store
from streamw2v.snapshots.folder import require_model
from streamw2v.snapshots.mirror import is_mirrored, sync

log = logging.getLogger(__name__)


@contextmanager
def maintaining(model_dir: Path, config_file: Path | None, overrides: Sequence[str]) -> Iterator[Store]:
    """Lock a model that exists, and afterwards bring its mirror into line."""
    mirror = load_config(config_file, overrides).snapshot.mirror
    require_model(model_dir)
    with Store(model_dir) as store:
        yield store
        if mirror:
            sync(model_dir, mirror)
        elif is_mirrored(model_dir):
            log.warning("This model's mirror stays as it was until `streamw2v run` starts with it again")
