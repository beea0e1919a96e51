"""Model folders: atomic, checked snapshots in open formats. docs/snapshots.md describes the files."""

from streamw2v.snapshots.disk import Blocks
from streamw2v.snapshots.folder import has_snapshot, open_snapshot
from streamw2v.snapshots.snapshot import PUBLISHED, Derived, Snapshot
from streamw2v.snapshots.store import Store

__all__ = ["PUBLISHED", "Blocks", "Derived", "Snapshot", "Store", "has_snapshot", "open_snapshot"]
