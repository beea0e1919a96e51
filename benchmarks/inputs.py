"""Each form of input through the whole `streamw2v train` process, beside plain tokens.

python -m benchmarks.inputs CORPUS [--tokens N] [--repeat N]

CORPUS is English text, already split by spaces. The other scripts are made from it letter by letter, so all
forms have nearly the same tokens, vocabulary and records, and differ only in the work of reading them.
"""

import gzip
import json
import os
import statistics
import string
import tempfile
from itertools import islice
from pathlib import Path

from benchmarks.common import parser, report, train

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


def cyrillic(record):
    return prose(record.translate(CYRILLIC))


def json_line(text):
    """As Python writes it by default: all but ASCII is escaped, six bytes to a letter."""
    return json.dumps({"id": 1, "body": text})


AS_TOKENS, FIELD = ["--format=tokens"], ["--set=input.field=body"]

# name: file, tokens a record, how a record is written, options
FORMS = {
    "plain tokens": ("plain.txt", RECORD_TOKENS, str, AS_TOKENS),
    "raw Latin text": ("latin.txt", RECORD_TOKENS, prose, []),
    "raw Cyrillic text": ("cyrillic.txt", RECORD_TOKENS, cyrillic, []),
    "raw Devanagari text": ("devanagari.txt", RECORD_TOKENS, devanagari, []),
    "JSON Lines": ("a.jsonl", RECORD_TOKENS, lambda text: json_line(prose(text)), FIELD),
    "JSON Lines of escaped Cyrillic": (
        "b.jsonl",
        RECORD_TOKENS,
        lambda text: json_line(cyrillic(text)),
        FIELD,
    ),
    "CSV": ("a.csv", RECORD_TOKENS, lambda text: f'1,"{prose(text)}"', [*FIELD, "--columns=id,body"]),
    "gzip": ("plain.txt.gz", RECORD_TOKENS, str, AS_TOKENS),
    "three-token records": ("three.txt", 3, str, AS_TOKENS),
}


def write_form(folder, corpus, tokens, file, size, write):
    path = folder / file
    with gzip.open(path, "wb", 4) if path.suffix == ".gz" else path.open("wb") as out:
        out.writelines(f"{write(line)}\n".encode() for line in records(corpus, tokens, size))
    return path


def main():
    command = parser(__doc__, "corpus")
    command.add_argument("--tokens", type=int, help="use only this many (default: all)")
    command.add_argument("--repeat", type=int, default=3, help="report the median of this many rounds")
    arguments = command.parse_args()

    with tempfile.TemporaryDirectory() as folder:
        folder, inputs = Path(folder), {}
        for name, (*form, options) in FORMS.items():
            train(write_form(folder, arguments.corpus, 1000, *form), folder / "model", *options)  # compiles
            inputs[name] = (
                write_form(folder, arguments.corpus, arguments.tokens, *form),
                folder / "model",
                *options,
            )
        os.sync()  # or the first snapshots would wait for these files to reach the disk
        # The forms take turns, so that a slow spell of the machine falls on all of them.
        rounds = [{name: train(*inputs[name]) for name in FORMS} for _ in range(arguments.repeat)]
    medians = {name: statistics.median_high(runs[name] for runs in rounds) for name in FORMS}
    for name, run in medians.items():
        speed = medians["plain tokens"].seconds / run.seconds
        report(
            name, seconds=run.seconds, cpu_seconds=run.cpu_seconds, speed_against_plain=speed, target=TARGET
        )


if __name__ == "__main__":
    main()
