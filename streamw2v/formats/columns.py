"""What the columns of `edges` and `events` mean, and the names that people give them."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from streamw2v.errors import ConfigError

SKIP = "_"
SECONDS = "seconds"  # the role `time`, from a user who knows that its numbers are no dates
SETTING = "--columns (input.columns)"  # as messages name it: `run` has no such flag

_TIME = (
    "time|timestamp|ts",
    "(event|click|unix|epoch)?_?(time|time_?stamp|ts|date_?time|epoch)(_(ms|millis|s|sec|seconds|us|ns|utc))?",
    "(created|occurred|clicked|viewed|sent)(_at|_on|_utc|_time)?|(event_?)?date|t|when",
)
_NODE = "(id|node|node_?id|vertex|user|user_?id|name)"


@dataclass(frozen=True)
class Schema:
    """A format's roles, each with patterns for its column's name in snake case, best first."""

    names: Mapping[str, Sequence[str]]
    ids: tuple[str, str]  # the roles that every record needs
    unnamed: tuple[str, ...]  # what columns mean if nothing names them
    headings: tuple[str, str]  # names that, in the two id columns of a message, give away a header
    example: str  # values of --columns for more columns than that


EDGES = Schema(
    names={
        "src": (
            "src|source|from",
            rf"(src|source|from|start)_?{_NODE}|{_NODE}_?(1|from)|{_NODE}_a|u|head",
            "sender|origin|parent|follower|citing|caller",
        ),
        "dst": (
            "dst|target|to|dest|destination|tgt|trg",
            rf"(dst|dest|target|to|end)_?{_NODE}|{_NODE}_?(2|to)|{_NODE}_b|v|tail",
            "receiver|recipient|child|followee|followed|cited|callee",
        ),
        "weight": ("weights?|w|edge_weight", "value"),
        "time": _TIME,
        "op": ("op|operation",),
        "kind": ("action|change|event|event_type|type",),  # may hold ops, or labels such as "follows"
    },
    ids=("src", "dst"),
    unnamed=("src", "dst"),
    headings=("src source id_1 node_1 FromNodeId", "dst target id_2 node_2 ToNodeId"),
    example="src,dst,weight or src,dst,time",
)
EVENTS = Schema(
    names={
        "key": (
            "key",
            "(user_)?(session|visit|basket|cart|order)(_?id)?",
            "(user|visitor|customer|client|device)(_?id)?|uid",
        ),
        "item": (
            "item(_?id)?",
            "(product|article|movie|track|song|video|listing|content|page)(_?id)?|sku|asin|url",
        ),
        "time": _TIME,
    },
    ids=("key", "item"),
    unnamed=("key", "item", "time"),
    headings=("key user user_id session session_id", "item item_id product product_id"),
    example="key,item,_,time",
)


def snake_case(name: str) -> str:
    return re.sub(r"[\W_]+", "_", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name)).strip("_").lower()


@dataclass(frozen=True)
class Columns:
    """A schema, with what `input.columns` adds: a role for each position, or a name for some roles."""

    schema: Schema
    order: tuple[str, ...] = ()
    named: Mapping[str, str] = field(default_factory=dict)
    timed: bool = True  # whether times make any difference to the model
    in_seconds: bool = False

    @classmethod
    def parse(cls, schema: Schema, given: Sequence[str] | None) -> "Columns":
        entries = [entry.strip() for text in given or () for entry in text.split(",")]
        pairs = [entry.partition("=") for entry in entries]
        words = [word.strip() for word, _, _ in pairs]
        roles = ["time" if word == SECONDS else cls(schema).role_of(word) for word in words]
        used = [role for role in roles if role != SKIP]
        if len(set(used)) < len(used):
            raise ConfigError(
                f"input.columns {','.join(entries)} repeats a role: write _ for a column to skip"
            )
        if not any(equals for _, equals, _ in pairs):
            return cls(schema, order=tuple(roles), in_seconds=SECONDS in words)
        if not all(name for _, _, name in pairs):
            raise ConfigError("input.columns mixes positions with role=name pairs: give all in one way")
        named = {role: pair[2].strip() for role, pair in zip(roles, pairs, strict=True)}
        return cls(schema, named=named, in_seconds=SECONDS in words)

    def role_of(self, word: str) -> str:
        role = SKIP if word == SKIP else next(iter(self.find([word])), None)
        if role is None:
            roles = ", ".join(role for role in self.schema.names if role != "kind")
            raise ConfigError(f"input.columns has {word!r}: use {roles}, or _ for a column to skip")
        return role

    def has_ids(self, names: Sequence[str]) -> bool:
        return self.find(names).keys() >= set(self.schema.ids)

    def find(self, names: Sequence[str]) -> dict[str, int]:
        """Which of a header's or an object's names serves each role that one serves."""
        plain = [snake_case(name) for name in names]
        found = {}
        for role, name in self.named.items():
            if name != SKIP and snake_case(name) in plain:
                found[role] = names.index(name) if name in names else plain.index(snake_case(name))
        for role, patterns in self.schema.names.items():
            matches = [
                at for pattern in patterns for at, name in enumerate(plain) if re.fullmatch(pattern, name)
            ]
            free = [at for at in matches if at not in found.values()]
            if free and ("op" if role == "kind" else role) not in self.named:
                found[role] = free[0]
        return found
