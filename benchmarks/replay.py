"""What idle time is worth: the daemon is fed a corpus at a share of its full speed, and then stopped.

python -m benchmarks.replay CORPUS SCORER [--slower 6]
"""

import time
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.common import daemon, parser, report, score_vectors, train
from streamw2v import load_vectors

PIECE = 1 << 16


def feed(corpus, model, seconds):
    """Returns the longest that the daemon kept its input waiting."""
    data, late = corpus.read_bytes(), 0.0
    with daemon(model, source={"files": {"paths": ["-"]}}, input={"format": "tokens"}) as (process, _):
        started = time.perf_counter()
        for at in range(0, len(data), PIECE):
            due = started + seconds * at / len(data)
            time.sleep(max(due - time.perf_counter(), 0))
            process.stdin.write(data[at : at + PIECE])  # a pipe blocks as soon as the daemon lags
            late = max(late, time.perf_counter() - due)
        process.stdin.close()
        next(line for line in process.stderr if b"input has ended" in line)
        process.terminate()
        process.stderr.read()
    return late


if __name__ == "__main__":
    arguments = parser(__doc__, "corpus", "scorer")
    arguments.add_argument("--slower", type=float, default=6)
    options = arguments.parse_args()
    with TemporaryDirectory() as folder:
        full = train(options.corpus, Path(folder, "full"), "--format=tokens", repeat=3)
        late = feed(options.corpus, Path(folder, "slow"), options.slower * full.seconds)
        score = score_vectors(options.scorer, load_vectors(Path(folder, "slow")))
    report(f"fed at 1/{options.slower:g} of full speed", score=score, worst_lag_seconds=late)
