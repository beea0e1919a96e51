import re
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}


def _seconds(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    match = re.fullmatch(r"\s*(\d+\.?\d*)\s*(ms|[smhdw])?\s*", value)
    if not match:
        raise ValueError("give a duration such as 30s, 5m, 12h or 7d")
    return float(match[1]) * _SECONDS[match[2] or "s"]


def _whole(value: Any) -> Any:
    """YAML reads 1e6 as a string, which pydantic takes for a float but not for an integer."""
    return float(value) if isinstance(value, str) and re.fullmatch(r"[\d.]+[eE]\+?\d+", value) else value


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str | int) else value


Duration = Annotated[float, BeforeValidator(_seconds), Field(gt=0)]
Count = Annotated[int, BeforeValidator(_whole), Field(ge=1)]
Names = Annotated[list[str], BeforeValidator(_listed), Field(min_length=1)]


class Section(BaseModel):
    """A group of settings. The docstring under each field is its description in the manual."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        hide_input_in_errors=True,
        defer_build=True,
        protected_namespaces=(),
    )

    @model_validator(mode="before")
    @classmethod
    def _heading_alone(cls, value: Any) -> Any:
        return {} if value == "" else value
