"""Follow who writes to whom in a made-up company, in which Ada changes teams and Bo leaves.

    python examples/network/changing_teams.py

Nothing announces either change: new messages add edges, and those that are not repeated expire.
"""

import random
from datetime import UTC, datetime, timedelta

from streamw2v import StreamingNode2Vec

rng = random.Random(0)
teams = {team: [f"{team}-{n}" for n in range(25)] for team in ("design", "legal", "sales", "support")}
teams["design"] += ["ada", "bo"]


def messages(day):
    """Most stay within a team."""
    for _ in range(60):
        team = rng.choice(list(teams.values()))
        others = team if rng.random() < 0.9 else rng.choice(list(teams.values()))
        yield rng.choice(team), rng.choice(others), 1, day.timestamp()


graph = StreamingNode2Vec(expire_after="28d")
for week in range(1, 13):
    if week == 5:
        teams["design"].remove("ada")
        teams["design"].remove("bo")
        teams["sales"].append("ada")
    for day in range(5):
        graph.add_edges(messages(datetime(2024, 1, 1, tzinfo=UTC) + timedelta(weeks=week, days=day)))
    if week % 2 == 0:
        nearest = ", ".join(name for name, _ in graph.wv.most_similar("ada", topn=3))
        print(f"Week {week}: bo is {'here' if 'bo' in graph.wv else 'gone'}; ada is nearest to {nearest}")
