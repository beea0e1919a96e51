"""The formats whose records are sequences of tokens: text, tokens, jsonl and csv."""

import logging
import warnings
from collections.abc import Iterable, Iterator

import numpy as np

from streamw2v.batch import MAX_TOKEN_BYTES, Batch, Reject, Tokens, offsets_of
from streamw2v.config import InputConfig
from streamw2v.errors import InputError
from streamw2v.formats.python import Piece, Record, pieces
from streamw2v.formats.text_field import csv_field, json_field, json_field_of_objects, json_objects
from streamw2v.formats.texts import Texts
from streamw2v.formats.tokenizer import Tokenizer, is_utf8
from streamw2v.kernels import verdicts
from streamw2v.kernels.verdicts import BLANK, FAULTS, GOOD, INVALID_UTF8, TEXT, TOKENS, VERBATIM, mark_blank

log = logging.getLogger(__name__)

_FAULTS = {
    verdicts.INVALID_UTF8: (
        "invalid_utf8",
        "not valid {encoding} text, or it has a NUL or half a surrogate pair: check input.encoding, which "
        "may be utf-16 or windows-1252",
    ),
    verdicts.UNSEGMENTED: (
        "unsegmented",
        "no spaces between words, as in Chinese or Japanese: set input.tokenizer to a module:function that "
        "splits them",
    ),
    verdicts.INVALID_JSON: ("invalid_json", "not valid JSON: give one object a line, or set input.format"),
    verdicts.RAW_JSON: (
        "raw_json",
        "a JSON object in raw text: set input.format to jsonl with an input.field, or to text to take it as it is",
    ),
    verdicts.INVALID_CSV: ("invalid_csv", "more cells than columns: quote cells that hold the delimiter"),
    verdicts.MISSING_FIELD: ("missing_field", "no value for {field}: check input.field"),
    verdicts.WRONG_TYPE: (
        "wrong_type",
        "{field} is neither a string nor a list of strings and integers: check input.field",
    ),
    verdicts.TOKENIZER_FAILED: (
        "tokenizer_failed",
        "{tokenizer} failed with {error}: input.tokenizer must take a string and return a list of strings",
    ),
}
_OVERSIZED = (
    "oversized_token",
    f"a token is over {MAX_TOKEN_BYTES} bytes: check input.format and input.tokenizer",
)
_ONE_TOKEN_EACH = "each string is a record, and records of one token teach nothing: give [tokens], not tokens"


class TextDecoder:
    """Turns records into tokens. It keeps nothing between calls, so threads may use it at once."""

    def __init__(self, input: InputConfig, given: InputConfig | None = None) -> None:
        """`given` is what the user has named this time, if the rest of `input` comes from a snapshot."""
        self._input, self._given = input, given or input
        self._rule = TOKENS if input.format == "tokens" else TEXT
        trusted = bool(self._given.tokenizer)
        self._custom = Tokenizer(input.tokenizer, trusted) if input.tokenizer else None
        self.tokenizer = input.tokenizer or ("tokens" if self._rule == TOKENS else "text")

    def decode(self, batch: Batch) -> Tokens:
        size = batch.records.size
        texts = Texts(batch.records, np.full(size, self._rule, np.uint8), np.empty(size, np.uint8))
        mark_blank(*texts.spans, texts.verdicts)
        if (texts.verdicts == GOOD).any():
            texts = self._pick_text(batch, texts)
        return self._tokenize(batch, texts)

    def _pick_text(self, batch: Batch, texts: Texts) -> Texts:
        """Structured records are taken for raw text only if the user says so."""
        format, field = self._input.format_of(batch.origin), self._input.field
        if format in ("jsonl", "csv"):
            if field is None:
                raise InputError(
                    f"{batch.origin or 'the input'} is read as {format}: set input.field to the "
                    f"{'column' if format == 'csv' else 'key'} that holds the text, "
                    "or input.format to edges for a network or events for clicks"
                )
            columns = self._input.columns
            return csv_field(texts, batch, field, columns) if format == "csv" else json_field(texts, field)
        if not self._given.format:
            if (named := InputConfig().format_of(batch.origin)) != "text":
                raise InputError(
                    f"{batch.origin} is named as {named}, but this model has been reading {format}: "
                    "set input.format to the one that is meant"
                )
            texts.verdicts[json_objects(texts)] = verdicts.RAW_JSON
        return texts

    def from_python(self, records: Iterable[Record]) -> Iterator[Tokens]:
        """Split strings and keep lists as they are. A bad record raises once those before it are out."""
        for piece in pieces(records, self._rule):
            tokens = self._from_piece(piece)
            if bad := _first_mistake(tokens):
                if bad.record:
                    before = slice(bad.record)
                    yield self._from_piece(
                        piece._replace(texts=piece.texts[before], rules=piece.rules[before])
                    )
                detail = "it holds a NUL character: remove it" if bad.cause == "invalid_utf8" else bad.detail
                raise InputError(f"{tokens.batch.locate(bad.record)}: {detail}")
            for reject in tokens.rejects[:1]:
                place = tokens.batch.locate(reject.record)
                log.warning("In %s, %s. `model.rejected` counts all such", place, reject.detail)
            if tokens.tokens.size == len(piece.texts) > 1 and VERBATIM not in piece.rules:
                warnings.warn(_ONE_TOKEN_EACH, stacklevel=3)
            yield tokens

    def split(self, text: str) -> list[str]:
        """The tokens of a query."""
        texts = Texts.of([text.replace("\0", " ").encode(errors="replace")], [self._rule])
        if self._custom:
            texts, _ = self._custom.apply(texts)
        return texts.tokenize(keep_unsegmented=True)[0].strings()

    def _from_piece(self, piece: Piece) -> Tokens:
        texts = Texts.of(piece.texts, piece.rules)
        mark_blank(*texts.spans, texts.verdicts)
        batch = Batch(
            texts.spans, lambda record: f"record {piece.first + record + 1}", continues=piece.continues
        )
        if self._input.field and self._input.format in (None, "jsonl"):
            texts = json_field_of_objects(texts, self._input.field)
        return self._tokenize(batch, texts)

    def _tokenize(self, batch: Batch, texts: Texts) -> Tokens:
        texts, errors = self._custom.apply(texts) if self._custom else (texts, {})
        tokens, offsets, longest = texts.tokenize()
        rejects = list(batch.rejects)
        unlearned = int(np.count_nonzero(texts.verdicts))
        if unlearned:
            for record in np.flatnonzero(texts.verdicts >= FAULTS.start).tolist():
                # A wrong encoding also breaks the syntax, and is the cause to name.
                fault = texts.verdicts[record] if is_utf8(batch.records.at(record)) else INVALID_UTF8
                cause, detail = _FAULTS[fault]
                rejects.append(
                    Reject(record, cause, detail.format(**vars(self._input), error=errors.get(record)))
                )
        if longest > MAX_TOKEN_BYTES:
            fits = tokens.ends - tokens.starts <= MAX_TOKEN_BYTES
            holders = np.searchsorted(offsets, np.flatnonzero(~fits), "right") - 1
            tokens, offsets = tokens.take(fits), offsets_of(fits)[offsets]
            for record in np.unique(holders).tolist():
                rejects.append(Reject(record, *_OVERSIZED))
                if offsets[record] == offsets[record + 1]:
                    texts.verdicts[record], unlearned = BLANK, unlearned + 1
        counted_before = batch.continues and bool(texts.verdicts[0] == GOOD)
        return Tokens(
            batch, batch.records.size - unlearned - counted_before, sorted(rejects), tokens, offsets
        )


def _first_mistake(tokens: Tokens) -> Reject | None:
    """Any real corpus has some huge tokens, foreign lines and missing texts, which should not end an `update`."""
    passing = ["oversized_token"]
    if len(tokens.rejects) <= tokens.accepted:
        passing += ["unsegmented", "missing_field"]
    return next((reject for reject in tokens.rejects if reject.cause not in passing), None)
