"""Which class of model a config or a snapshot calls for."""

from streamw2v.config import Settings
from streamw2v.model import StreamingModel, StreamingWord2Vec
from streamw2v.snapshots import Snapshot


def open_model(snapshot: Snapshot | None, settings: Settings) -> StreamingModel:
    """Continue the model in `snapshot`, or start one."""
    if snapshot is None:
        return model_class(settings.kind)(settings)
    return model_class(snapshot.meta["kind"]).restore(snapshot, settings)


def model_class(kind: str) -> type[StreamingModel]:
    if kind == "graph":
        from streamw2v.graph import StreamingNode2Vec

        return StreamingNode2Vec
    if kind == "sessions":
        from streamw2v.model.sessions import SessionModel

        return SessionModel
    return StreamingWord2Vec
