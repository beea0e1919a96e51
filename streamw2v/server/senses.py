"""The queries under /v1/senses."""

from typing import Annotated

from fastapi import APIRouter, Query, Response
from pydantic import BaseModel

from streamw2v.server.api import MAX_TOPN, Neighbour, Token, answer, api_router
from streamw2v.server.backend import Backend

Context = Annotated[str, Query(description="Text around the token, split as the model's input is.")]


class Sense(BaseModel):
    sense: int
    share: float
    neighbours: list[Neighbour]


class Similarities(BaseModel):
    global_sim: float
    avg_sim: float
    avg_sim_c: float
    local_sim: float


def sense_routes(backend: Backend) -> APIRouter:
    router = api_router("/v1/senses")

    def split(text: str) -> list[str]:
        return backend.split(text) if text else []

    @router.get("", response_model=list[Sense])
    def senses(
        token: Token, context: Context = "", topn: Annotated[int, Query(ge=0, le=MAX_TOPN)] = 10
    ) -> Response:
        """A token's senses, the commonest first; with a `context`, only the one that fits it best."""
        queries = backend.vectors().senses
        found = [queries.pick(token, split(context), topn)] if context else queries.of(token, topn)
        return answer([sense.to_json() for sense in found])

    @router.get("/similarity", response_model=Similarities)
    def similarity(
        token: Token, other: Token, context: Context = "", other_context: Context = ""
    ) -> Response:
        """Two tokens' similarity by globalSim, avgSim, avgSimC and localSim."""
        queries = backend.vectors().senses
        return answer(queries.similarities(token, other, split(context), split(other_context))._asdict())

    return router
