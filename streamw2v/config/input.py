from typing import Literal

from streamw2v.config.base import Names, Section

Format = Literal["text", "tokens", "jsonl", "csv", "edges", "events"]


class InputConfig(Section):
    format: Format | None = None
    """What one record is. Unset, it is `text`, except for files named as JSON Lines or CSV."""
    field: str | None = None
    """For `jsonl`, the dotted path of the text or token list; for `csv`, the text column."""
    columns: Names | None = None
    """For `edges` and `events`, what each column holds, in order; `_` skips one."""
    encoding: str = "utf-8"
    """The encoding of the input, by its name in Python."""
    tokenizer: str | None = None
    """`module:function` that splits a text into tokens, in place of the built-in rule."""


class FilesConfig(Section):
    paths: Names
    """Files, folders, or `-` for standard input."""
    follow: bool = False
    """Keep watching for new lines and new files."""
