"""Print "customers also viewed" lists for a made-up shop, from a day of its page views.

    python examples/clicks/also_viewed.py

It trains from a file with configs/clicks.yaml. `streamw2v run` with that config does the same from Kafka.
"""

import json
import random
import subprocess
import sys
import tempfile
from datetime import UTC, datetime, timedelta
from pathlib import Path

from streamw2v import load_vectors

CONFIG = Path(__file__).parents[2] / "configs" / "clicks.yaml"
INTERESTS = [
    ["tent", "sleeping-bag", "camp-stove", "head-torch", "rucksack"],
    ["espresso-machine", "coffee-grinder", "milk-jug", "coffee-beans", "tamper"],
    ["guitar", "amplifier", "guitar-strings", "capo", "tuner"],
    ["cot", "pushchair", "baby-monitor", "high-chair", "rattle"],
    ["bicycle", "helmet", "bike-lock", "inner-tube", "bike-pump"],
    ["drill", "drill-bits", "spirit-level", "wall-plugs", "tape-measure"],
]


def page_views(visits):
    """Each visit follows one interest, with a stray click now and then. Visitors come back for others."""
    rng = random.Random(0)
    for _ in range(visits):
        visitor, interest = f"v{rng.randrange(visits // 3)}", rng.choice(INTERESTS)
        time = datetime(2024, 1, 31, tzinfo=UTC) + timedelta(seconds=rng.randrange(86400))
        for _ in range(rng.randint(1, 6)):
            sku = rng.choice(interest if rng.random() < 0.9 else rng.choice(INTERESTS))
            time += timedelta(seconds=rng.randint(5, 120))
            yield {"visitor": visitor, "product": {"sku": sku}, "time": time.isoformat()}


def main(folder):
    views = sorted(page_views(5000), key=lambda view: view["time"])
    log, model = folder / "views.jsonl", folder / "model"
    log.write_text("".join(json.dumps(view) + "\n" for view in views))
    train = ["train", log, "--config", CONFIG, "--model", model]
    subprocess.run([sys.executable, "-m", "streamw2v", *train], check=True)

    vectors = load_vectors(model)
    for item, *_ in INTERESTS:
        others = [other for other, _ in vectors.most_similar(item, topn=3)]
        print(f"Customers who viewed {item} also viewed: {', '.join(others)}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
