import re
from typing import Literal

from pydantic import field_validator

from streamw2v.config.base import Names, Section

Format = Literal["text", "tokens", "jsonl", "csv", "edges", "events"]

_BY_SUFFIX: dict[str, Format] = {
    "jsonl": "jsonl",
    "ndjson": "jsonl",
    "json": "jsonl",
    "csv": "csv",
    "tsv": "csv",
    "txt": "text",
}
_SUFFIX = re.compile(rf"\.({'|'.join(_BY_SUFFIX)})([-._]\d+)*(\.(gz|bz2|xz|zst))?$")  # also when rotated


class InputConfig(Section):
    format: Format | None = None
    """What one record is. Unset, a file's suffix decides, or else it is `text` (`jsonl` given a `field`)."""
    field: str | None = None
    """For `jsonl`, the dotted path of the text or token list; for `csv`, the text column."""
    columns: Names | None = None
    """What each column holds, in order, for `edges`, `events`, and `csv` with no header; `_` skips one.
    For `edges` and `events`, `role=name` picks a column or JSON field by name, as in `key=user_id`."""
    encoding: str = "utf-8"
    """The encoding of the input, by its name in Python."""
    tokenizer: str | None = None
    """`module:function` that splits a text into tokens, in place of the built-in rule."""

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, name: str) -> str:
        try:
            "".encode(name)
        except LookupError:
            raise ValueError(f"{name} is unknown: use a name such as utf-8, utf-16 or windows-1252") from None
        return name

    @field_validator("tokenizer")
    @classmethod
    def _importable_name(cls, name: str | None) -> str | None:
        if name is not None and not re.fullmatch(r"\w[\w.]*:[\w.]+", name):
            raise ValueError("write it as module:function, such as jieba:lcut")
        return name

    def format_of(self, origin: str) -> Format:
        """The format of the file at `origin`, which is empty for other sources."""
        if self.format:
            return self.format
        if suffix := _SUFFIX.search(origin.lower()):
            return _BY_SUFFIX[suffix[1]]
        return "text" if self.field is None else "csv" if self.columns else "jsonl"


class FilesConfig(Section):
    paths: Names
    """Files, folders, or `-` for standard input."""
    follow: bool = False
    """Keep watching for new lines and new files."""
