from typing import Annotated, Any

from pydantic import Field

from streamw2v.config.base import Section

# Where graphs want other `model` settings than text does.
GRAPH_MODEL_DEFAULTS: dict[str, Any] = {"vector_size": 128, "min_count": 1}


class GraphConfig(Section):
    directed: bool = False
    """Whether an edge leads one way only. Fixed for a model's life."""
    p: Annotated[float, Field(gt=0)] = 1.0
    """node2vec's return parameter."""
    q: Annotated[float, Field(gt=0)] = 1.0
    """node2vec's in-out parameter."""
