"""The queries under /v1."""

from collections.abc import Callable, Coroutine, Iterable
from itertools import compress
from typing import Annotated, Any, Self, get_origin

import numpy as np
import orjson
from fastapi import APIRouter, HTTPException, Query, Request, Response
from fastapi.routing import APIRoute
from pydantic import BaseModel, ConfigDict, Field, model_validator

from streamw2v.batch import Floats
from streamw2v.errors import InputError
from streamw2v.server.backend import Backend, Info
from streamw2v.vectors import Vectors, unit

MAX_TOPN = 1000
MAX_TOKENS = 10_000
MAX_TERMS = 100

Token = Annotated[str, Field(min_length=1)]
Tokens = Annotated[list[Token], Field(max_length=MAX_TOKENS)]
TopN = Annotated[int, Field(ge=1, le=MAX_TOPN, description="How many neighbours to return.")]


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True)


class TokensQuery(Body):
    tokens: Tokens


class VectorQuery(Body):
    vector: list[float]
    topn: TopN = 10


class RecordQuery(Body):
    text: Annotated[Token | None, Field(description="Split as the model's input is.")] = None
    tokens: Annotated[Tokens | None, Field(description="Kept as they are.")] = None
    topn: Annotated[
        int, Field(ge=0, le=MAX_TOPN, description="Neighbours to add, other than its own tokens.")
    ] = 0

    @model_validator(mode="after")
    def _one_form(self) -> Self:
        if (self.text is None) == (self.tokens is None):
            raise ValueError("give exactly one of text and tokens")
        return self


class Neighbour(BaseModel):
    token: str
    similarity: float


class TokenVector(BaseModel):
    token: str
    vector: list[float]


class TokenVectors(BaseModel):
    vectors: dict[str, list[float]]
    unknown: list[str]


class RecordVector(BaseModel):
    vector: list[float]
    unknown: list[str]
    neighbours: list[Neighbour]


class Problem(BaseModel):
    detail: str


_PROBLEMS: dict[int | str, dict[str, Any]] = {
    404: {"model": Problem, "description": "A token has no vector."},
    401: {"model": Problem, "description": "The server has a bearer token, and it was not sent."},
    413: {"description": "The body is too large."},
    503: {"model": Problem, "description": "A replica has no snapshot yet."},
    422: {"model": Problem, "description": "The request is malformed or past a limit."},
}


class _StrictRoute(APIRoute):
    """FastAPI ignores a mistyped or repeated parameter, and so would answer another question."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()
        lists = {p.name: get_origin(p.field_info.annotation) is list for p in self.dependant.query_params}

        async def check_and_handle(request: Request) -> Response:
            for name in request.query_params:
                if name not in lists:
                    takes = ", ".join(lists) or "none"
                    raise InputError(f"{name!r} is no parameter of this route, which takes {takes}")
                if not lists[name] and len(request.query_params.getlist(name)) > 1:
                    raise InputError(f"{name}: give it only once")
            return await handle(request)

        return check_and_handle


def api_router(prefix: str) -> APIRouter:
    return APIRouter(prefix=prefix, responses=_PROBLEMS, route_class=_StrictRoute)


def answer(content: Any) -> Response:
    """Skip FastAPI's check of each number, which would hold the GIL that training needs."""
    return Response(orjson.dumps(content, option=orjson.OPT_SERIALIZE_NUMPY), media_type="application/json")


def known_tokens(vectors: Vectors, tokens: list[str]) -> tuple[list[str], Floats, list[str]]:
    """Those that have a vector, with their repeats; those vectors; and the others, once each."""
    if len(tokens) > MAX_TOKENS:
        raise InputError(f"the text has {len(tokens)} tokens: send at most {MAX_TOKENS}")
    known, rows = vectors.find(tokens)
    return list(compress(tokens, known)), rows, list(dict.fromkeys(compress(tokens, ~known)))


def query_routes(backend: Backend) -> APIRouter:
    router = api_router("/v1")

    @router.get("/similar", response_model=list[Neighbour])
    def similar(token: Annotated[list[Token], Query(max_length=MAX_TERMS)], topn: TopN = 10) -> Response:
        """The tokens nearest to a token by cosine, or to the mean of several if `token` is repeated."""
        terms = token if len(token) > 1 else token[0]  # a lone token needs no mean, which is quicker
        return answer(_neighbours(backend.vectors().most_similar(terms, topn=topn)))

    @router.get("/analogy", response_model=list[Neighbour])
    def analogy(
        positive: Annotated[list[Token], Query(max_length=MAX_TERMS)],
        negative: Annotated[list[Token], Query(max_length=MAX_TERMS, default_factory=list)],
        topn: TopN = 10,
    ) -> Response:
        """The tokens nearest to a sum: `positive=king&positive=woman&negative=man`."""
        return answer(_neighbours(backend.vectors().most_similar(positive, negative, topn=topn)))

    @router.get("/vector", response_model=TokenVector)
    def vector(token: Token) -> Response:
        """One token's vector."""
        return answer({"token": token, "vector": backend.vectors()[token]})

    @router.post("/vectors", response_model=TokenVectors)
    def vectors(query: TokensQuery) -> Response:
        """Many tokens' vectors. Tokens that have none are listed, and are no error."""
        known, rows, unknown = known_tokens(backend.vectors(), query.tokens)
        return answer({"vectors": dict(zip(known, rows, strict=True)), "unknown": unknown})

    @router.post("/neighbours", response_model=list[Neighbour])
    def neighbours(query: VectorQuery) -> Response:
        """The tokens nearest to a vector."""
        vectors, vector = backend.vectors(), np.array(query.vector)
        if len(vector) != vectors.vector_size or not vector.any():
            raise InputError(f"vector: send {vectors.vector_size} numbers that are not all zero")
        vector /= np.abs(vector).max()  # only the direction counts, and this one fits in float32
        return answer(_neighbours(vectors.similar_by_vector(vector, topn=query.topn)))

    @router.post("/embed", response_model=RecordVector)
    def embed(query: RecordQuery) -> Response:
        """The vector of a text or a click session: the mean of its known tokens' unit vectors."""
        vectors = backend.vectors()
        tokens = backend.split(query.text) if query.text else query.tokens or []
        known, rows, unknown = known_tokens(vectors, tokens)
        if not known:
            raise HTTPException(404, "none of the tokens has a vector")
        nearest = _neighbours(vectors.most_similar(known, topn=query.topn)) if query.topn else []
        return answer({"vector": unit(rows).mean(axis=0), "unknown": unknown, "neighbours": nearest})

    @router.get("/info")
    def info() -> Info:
        """The model's kind and size, and how much it has read."""
        return backend.info()

    return router


def _neighbours(pairs: Iterable[tuple[str, float]]) -> list[dict[str, Any]]:
    return [{"token": token, "similarity": round(similarity, 6)} for token, similarity in pairs]
