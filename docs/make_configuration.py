"""Write the tables of configuration.md from the schema: `python docs/make_configuration.py`."""

import ast
import inspect
import json
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import get_args

from streamw2v.config import Config, Settings, validate
from streamw2v.config.base import Section

PAGE = Path(__file__).with_name("configuration.md")
MARK = "<!-- make_configuration.py writes the rest from the schema. -->\n"


def descriptions(schema: type[Section]) -> dict[str, str]:
    """The string under each field."""
    return {
        field.target.id: " ".join(text.value.value.split())
        for field, text in pairwise(ast.parse(inspect.getsource(schema)).body[0].body)
        if isinstance(field, ast.AnnAssign) and isinstance(text, ast.Expr)
    }


def cell(value: object) -> str:
    return "" if value in (None, {}) else f"`{value if isinstance(value, str) else json.dumps(value)}`"


def tables(schema: type[Section], prefix: str = "") -> Iterator[str]:
    rows, sections = [], []
    for name, field in schema.model_fields.items():
        kinds = (field.annotation, *get_args(field.annotation))
        if section := next((k for k in kinds if isinstance(k, type) and issubclass(k, Section)), None):
            sections += tables(section, f"{prefix}{name}.")
        else:
            default = (
                "required" if field.is_required() else cell(field.get_default(call_default_factory=True))
            )
            rows.append(f"| `{name}` | {default} | {descriptions(schema)[name]} |\n")
    if rows:
        yield f"## {prefix[:-1] or 'Top level'}\n\n| Key | Default | Meaning |\n|---|---|---|\n{''.join(rows)}"
    yield from sections


def format_defaults() -> str:
    models = [
        validate(Settings, {"input": {"format": name}}).resolved().model.model_dump()
        for name in ("text", "edges", "events")
    ]
    rows = [
        f"| `{key}` | {' | '.join(cell(model[key]) for model in models)} |\n"
        for key in models[0]
        if any(model[key] != models[0][key] for model in models)
    ]
    return f"## Defaults by format\n\n| `model` key | Text | `edges` | `events` |\n|---|---|---|---|\n{''.join(rows)}"


def page() -> str:
    introduction = PAGE.read_text(encoding="utf-8").partition(MARK)[0]
    return "\n".join([introduction + MARK, *tables(Config), format_defaults()])


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
