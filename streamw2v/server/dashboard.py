"""The dashboard's files, and the two routes that feed it. They are no part of the API."""

import time
from pathlib import Path

import numpy as np
from fastapi import APIRouter, HTTPException, Response

from streamw2v.batch import Floats
from streamw2v.server.api import Token, answer, known_tokens
from streamw2v.server.backend import Backend
from streamw2v.vectors import Vectors, unit

_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_NEIGHBOURS = 24
_SENSE_NEIGHBOURS = 8
_WORDS = 50
_EXAMPLE_ROW = 400  # frequent enough to be well learned, and past the function words


def dashboard_routes(backend: Backend) -> APIRouter:
    router = APIRouter(include_in_schema=False)
    folder = Path(__file__).with_name("static")
    files = {path.name: path.read_bytes() for path in folder.iterdir() if path.suffix in _TYPES}

    def tokens_of(vectors: Vectors, query: str) -> list[str]:
        """What was typed, as a token or else as a text."""
        return [query] if vectors.has_index_for(query) else backend.split(query)

    @router.get("/static/{name}")
    async def static(name: str) -> Response:
        if name not in files:
            raise HTTPException(404)
        return Response(files[name], media_type=_TYPES[Path(name).suffix])

    @router.get("/")
    async def page() -> Response:
        return await static("index.html")

    @router.get("/dashboard/activity")
    def activity(since: float = 0) -> Response:
        vectors, monitor = backend.vectors(), backend.monitor
        table, lag = vectors.table, monitor.lag()
        examples = table.tokens.take(slice(min(_EXAMPLE_ROW, len(table) // 2), _EXAMPLE_ROW + 10)).strings()
        return answer(
            {
                "time": time.time(),
                "info": backend.info(),
                "problem": monitor.health() or monitor.readiness(),
                "lag_unit": lag and lag[1],
                "points": backend.activity.points(since),
                "arrivals": backend.activity.arrivals(vectors),
                "moves": backend.activity.moves(vectors),
                "example": next(filter(vectors.has_index_for, examples), None),
            }
        )

    @router.get("/dashboard/map")
    def neighbourhood(query: Token) -> Response:
        """What was typed, then its neighbours, each with a place on a plane."""
        vectors = backend.vectors()
        known, _, _ = known_tokens(vectors, tokens_of(vectors, query))
        nearest = vectors.most_similar(known or [query], topn=_NEIGHBOURS)
        present, rows = vectors.find([token for token, _ in nearest])
        named = [(" ".join(known), 1.0), *(nearest[at] for at in np.flatnonzero(present))]
        rows = unit(np.vstack([vectors.get_mean_vector(known), rows]))
        earlier = np.tri(len(rows), k=-1)
        links = np.where(earlier, rows @ rows.T, -np.inf).argmax(axis=1)
        return answer(
            [
                {"token": token, "similarity": similarity, "x": x, "y": y, "link": link}
                for (token, similarity), (x, y), link in zip(named, _plane(rows), links, strict=True)
            ]
        )

    @router.get("/dashboard/senses")
    def senses(query: Token) -> Response:
        """The senses of what was typed. For a text, those of its rarest word with several, and which one fits."""
        vectors = backend.vectors()
        tokens = tokens_of(vectors, query)
        words = filter(vectors.has_index_for, tokens[:_WORDS] if vectors.sense_source else ())
        for word in sorted(words, key=lambda word: -vectors.get_index(word, 0)):
            if len(found := vectors.senses.of(word, 0)) > 1:
                picked = vectors.senses.pick(word, tokens, 0).number if len(tokens) > 1 else None
                found = vectors.senses.of(word, _SENSE_NEIGHBOURS)
                return answer(
                    {"word": word, "picked": picked, "senses": [sense.to_json() for sense in found]}
                )
        return answer(None)

    return router


def _plane(rows: Floats) -> Floats:
    """The first two principal components."""
    left, lengths, _ = np.linalg.svd(rows - rows.mean(axis=0), full_matrices=False)
    return np.pad(left * lengths, ((0, 0), (0, 1)))[:, :2]
