from typing import Annotated, Any

from pydantic import Field

from streamw2v.config.base import Count, Duration, Section

# Where graphs want other `model` settings than text does.
GRAPH_MODEL_DEFAULTS: dict[str, Any] = {
    "vector_size": 128,
    "min_count": 1,
    "sample": 0,
    "window": 10,
    "alpha": 0.05,
    "min_alpha": 0.012,  # reached at once: a constant step beats AdaGrad on graphs
    "init_scale": 1,
}

Bias = Annotated[float, Field(ge=0.01, le=100)]


class GraphConfig(Section):
    directed: bool = False
    """Whether an edge leads one way only. Fixed for a model's life."""
    weighted: bool = True
    """Whether walks follow weights, to which each repeat of an edge adds. Fixed for a model's life."""
    expire_after: Duration | None = None
    """Delete edges unseen for this long in event time. It can be changed later, but not added or removed."""
    p: Bias = 1.0
    """node2vec's return parameter: a walk steps straight back with odds of 1/p."""
    q: Bias = 1.0
    """node2vec's in-out parameter: a walk moves away from the node before with odds of 1/q."""
    walk_length: Annotated[Count, Field(ge=3, le=10_000)] = 41
    """The most nodes in a walk, rounded up to an odd number. A walk through an edge has one more."""
    effort: Annotated[float, Field(gt=0, le=100)] = 1.0
    """Scales the number of walks that each change earns, and with it the time that training takes."""
