"""Each form of input through the whole `streamw2v train` process, beside plain tokens.

python -m benchmarks.inputs CORPUS [--tokens N] [--repeat N]

CORPUS is English text, already split by spaces. The other scripts are made from it letter by letter, so all
forms have nearly the same tokens, vocabulary and records, and differ only in the work of reading them.
"""

import argparse
import gzip
import json
import string
import tempfile
from itertools import islice
from pathlib import Path

from benchmarks.common import report, streamw2v

RECORD_TOKENS = 20
TARGET = 0.8
CYRILLIC = str.maketrans(string.ascii_lowercase, "абцдефгхийклмнопярстувшжыз")
DEVANAGARI = str.maketrans(string.ascii_lowercase, "ाबचदेफगहिजकलमनोपखरसतुवषधयझ")


def records(corpus, tokens, size):
    with corpus.open(encoding="utf-8") as file:
        words = islice((word for line in file for word in line.split()), tokens)
        while record := list(islice(words, size)):
            yield " ".join(record)


def prose(record):
    return record.capitalize().replace(" and ", ", and ") + "."


def devanagari(record):
    """A word cannot begin with a vowel sign, so there it becomes the vowel's letter."""
    text = " " + record.translate(DEVANAGARI)
    for sign, letter in zip("ाेिोु", "आएइओउ", strict=True):
        text = text.replace(" " + sign, " " + letter)
    return text[1:] + "।"


AS_TOKENS, FIELD = ["--format=tokens"], ["--set=input.field=body"]

# name: file, tokens a record, how a record is written, options
FORMS = {
    "plain tokens": ("plain.txt", RECORD_TOKENS, str, AS_TOKENS),
    "raw Latin text": ("latin.txt", RECORD_TOKENS, prose, []),
    "raw Cyrillic text": ("cyrillic.txt", RECORD_TOKENS, lambda text: prose(text.translate(CYRILLIC)), []),
    "raw Devanagari text": ("devanagari.txt", RECORD_TOKENS, devanagari, []),
    "JSON Lines": ("a.jsonl", RECORD_TOKENS, lambda text: json.dumps({"id": 1, "body": prose(text)}), FIELD),
    "CSV": ("a.csv", RECORD_TOKENS, lambda text: f'1,"{prose(text)}"', [*FIELD, "--columns=id,body"]),
    "gzip": ("plain.txt.gz", RECORD_TOKENS, str, AS_TOKENS),
    "three-token records": ("three.txt", 3, str, AS_TOKENS),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--tokens", type=int, help="use only this many (default: all)")
    parser.add_argument("--repeat", type=int, default=1, help="report the quickest of this many runs")
    arguments = parser.parse_args()

    baseline = None
    for name, (file, size, write, options) in FORMS.items():
        with tempfile.TemporaryDirectory() as folder:
            runs = []
            for run, tokens in enumerate(
                [1000, *[arguments.tokens] * arguments.repeat]
            ):  # the first compiles
                path = Path(folder, file)
                if run < 2:
                    lines = records(arguments.corpus, tokens, size)
                    content = "".join(write(line) + "\n" for line in lines).encode()
                    path.write_bytes(gzip.compress(content, 4) if path.suffix == ".gz" else content)
                runs.append(streamw2v("train", path, "--model", Path(folder, f"model-{run}"), *options))
        best = min(runs[1:])
        baseline = baseline or best
        speed = baseline.seconds / best.seconds
        report(
            name, seconds=best.seconds, cpu_seconds=best.cpu_seconds, speed_against_plain=speed, target=TARGET
        )


if __name__ == "__main__":
    main()
