"""Write the inputs that the demo and the manual use into samples/: real text, a made-up shop and company."""

import ast
import json
import random
import sysconfig
from datetime import UTC, datetime, timedelta
from pathlib import Path
from pydoc_data.topics import topics

DOCUMENTED = (ast.Module, ast.ClassDef, ast.FunctionDef, ast.AsyncFunctionDef)
NOT_PROSE = {"site-packages", "dist-packages", "test", "tests", "idle_test", "encodings", "lib2to3"}
START = datetime(2024, 1, 1, tzinfo=UTC)
INTERESTS = [
    ["tent", "sleeping-bag", "camp-stove", "head-torch", "rucksack"],
    ["espresso-machine", "coffee-grinder", "milk-jug", "coffee-beans", "tamper"],
    ["guitar", "amplifier", "guitar-strings", "capo", "tuner"],
    ["cot", "pushchair", "baby-monitor", "high-chair", "rattle"],
    ["bicycle", "helmet", "bike-lock", "inner-tube", "bike-pump"],
    ["drill", "drill-bits", "spirit-level", "wall-plugs", "tape-measure"],
]


def documentation():
    """Python's language reference, and the documentation strings of its standard library."""
    yield from topics.values()
    library = Path(sysconfig.get_path("stdlib"))
    for path in sorted(library.rglob("*.py")):
        if NOT_PROSE.isdisjoint(path.relative_to(library).parts):
            nodes = ast.walk(ast.parse(path.read_bytes()))
            yield from (ast.get_docstring(node) or "" for node in nodes if isinstance(node, DOCUMENTED))


def page_views(rng, visits=5000):
    """A day in a shop. Each visit follows one interest, with a stray click now and then."""
    for _ in range(visits):
        visitor, interest = f"v{rng.randrange(visits // 3)}", rng.choice(INTERESTS)
        time = START + timedelta(seconds=rng.randrange(86400))
        for _ in range(rng.randint(1, 6)):
            sku = rng.choice(interest if rng.random() < 0.9 else rng.choice(INTERESTS))
            time += timedelta(seconds=rng.randint(5, 120))
            yield {"visitor": visitor, "sku": sku, "time": time.isoformat()}


def mail(rng, days, **members):
    """Who writes to whom in a company, mostly within a team. `members` adds people to teams."""
    teams = [
        [f"{team}-{n}" for n in range(25)] + members.get(team, [])
        for team in ("design", "legal", "sales", "support")
    ]
    for day in days:
        time = (START + timedelta(days=day)).isoformat()
        for team in rng.choices(teams, k=60):
            others = team if rng.random() < 0.9 else rng.choice(teams)
            yield {"src": rng.choice(team), "dst": rng.choice(others), "time": time}


def main(folder=Path("samples")):
    rng = random.Random(0)
    paragraphs = [" ".join(part.split()) for text in documentation() for part in text.split("\n\n")]
    paragraphs = list(filter(None, paragraphs))
    files = {
        "corpus.txt": paragraphs,
        "news.jsonl": (json.dumps({"body": paragraph}) for paragraph in paragraphs),
        "views.jsonl": map(json.dumps, sorted(page_views(rng), key=lambda view: view["time"])),
        "winter.jsonl": map(json.dumps, mail(rng, range(60), design=["ada", "bo"])),
        "spring.jsonl": map(json.dumps, mail(rng, range(60, 120), sales=["ada"])),
    }
    folder.mkdir(exist_ok=True)
    for name, lines in files.items():
        (folder / name).write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")


if __name__ == "__main__":
    main()
