"""YAML as a tree of text. The schema gives the types, so `1e-3` is a number and a topic named `007` is not."""

import os
import re
from typing import Any

import yaml

from streamw2v.errors import ConfigError

# `${VAR}` passes the parser between private-use characters, since braces would end a `{key: value}` mapping.
_VARIABLE, _MARKED = re.compile(r"\$\{(\w+)\}"), re.compile("\ue000(\\w+)\ue001")


class _Loader(yaml.SafeLoader):
    def construct_text(self, node: yaml.ScalarNode) -> str | None:
        if node.tag.endswith(":null") and node.value:
            return None
        return _MARKED.sub(_environment, node.value)

    def flatten_mapping(self, node: yaml.MappingNode) -> None:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(problem=f"{key.value} is given twice", problem_mark=key.start_mark)
            seen.add(str(key.value))
        super().flatten_mapping(node)


for _tag in ("str", "int", "float", "bool", "timestamp", "null", "value"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_tag}", _Loader.construct_text)


def parse(content: bytes, origin: str) -> Any:
    try:
        return yaml.load(_VARIABLE.sub("\ue000\\1\ue001", content.decode("utf-8-sig")), _Loader)
    except yaml.MarkedYAMLError as error:  # its own text quotes the line, which may hold a password
        line = f" line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise ConfigError(f"{origin}{line} is not valid YAML: {error.problem}") from None
    except (yaml.YAMLError, UnicodeDecodeError):
        raise ConfigError(f"{origin} is not plain UTF-8 text: save it as such") from None


def _environment(variable: re.Match[str]) -> str:
    if variable[1] not in os.environ:
        raise ConfigError(f"the config uses ${{{variable[1]}}}: set that environment variable")
    return os.environ[variable[1]]
