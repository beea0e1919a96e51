"""What the text kernels find each record to be. Each kernel passes over records that are no longer GOOD."""

from streamw2v.batch import Bytes, Offsets
from streamw2v.kernels.jit import kernel

GOOD, BLANK, NOT_NFC = range(3)
FAULTS = range(3, 11)
INVALID_UTF8, UNSEGMENTED, TOKENIZER_FAILED = FAULTS[:3]
INVALID_JSON, RAW_JSON, INVALID_CSV, MISSING_FIELD, WRONG_TYPE = FAULTS[3:]

# The rule that splits a record. LISTED and VERBATIM ones come split by zero bytes; VERBATIM skips NFC.
TEXT, TOKENS, LISTED, VERBATIM = range(4)


@kernel
def mark_blank(data: Bytes, starts: Offsets, ends: Offsets, verdicts: Bytes) -> None:
    for record in range(len(starts)):
        at = starts[record]
        while at < ends[record] and (data[at] == 32 or 9 <= data[at] <= 13):
            at += 1
        verdicts[record] = BLANK if at == ends[record] else GOOD
