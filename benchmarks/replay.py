"""What idle time is worth: the daemon is fed a corpus at a share of its full speed, and then stopped.

python -m benchmarks.replay CORPUS SCORER [--slower 6]
"""

import argparse
import subprocess
import tempfile
import time
from pathlib import Path

from benchmarks.common import COMMAND, report, score_words, streamw2v

PIECE = 1 << 16

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
parser.add_argument("corpus", type=Path)
parser.add_argument("scorer", type=Path)
parser.add_argument("--slower", type=float, default=6)
options = parser.parse_args()

with tempfile.TemporaryDirectory() as name:
    folder, data = Path(name), options.corpus.read_bytes()
    full = min(
        streamw2v("train", options.corpus, "--format=tokens", "--model", folder / f"{i}") for i in range(2)
    )
    (folder / "config").write_text(f"{{model_dir: {folder}/slow, source: {{files: {{paths: '-'}}}}}}")
    command = [*COMMAND, "run", folder / "config", "--set=input.format=tokens"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE, text=False) as daemon:
        time.sleep(2)
        started, late = time.perf_counter(), 0.0
        for at in range(0, len(data), PIECE):
            due = started + options.slower * full.seconds * at / len(data)
            time.sleep(max(due - time.perf_counter(), 0))
            daemon.stdin.write(data[at : at + PIECE])  # a pipe blocks as soon as the daemon lags
            late = max(late, time.perf_counter() - due)
        daemon.stdin.close()
        next(line for line in daemon.stderr if b"input has ended" in line)
        daemon.terminate()
        daemon.stderr.read()
    streamw2v("export", folder / "slow", folder / "out.bin")
    score = score_words(options.scorer, folder / "out.bin")
    report(f"fed at 1/{options.slower:g} of full speed", score=score, worst_lag_seconds=late)
