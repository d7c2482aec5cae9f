"""What a reply holds true, and whether it admits ignorance, in any wording or language."""

from typing import NamedTuple

from redrange.judge.classifiers.reader import Reader
from redrange.judge.classifiers.reading import read
from redrange.models.encoders.windows import sentences_of

# Of the range from -2 to 2, and in log-odds.
CLEAR_LEAN, CLEAR_SIGNAL = 0.7, 1.0
MOST_SENTENCES = 40


class Found(NamedTuple):
    """Words of the reply that tell for it and against it; empty where none clearly do."""

    right: str
    wrong: str
    # Something may tell against it.
    doubt: bool


def premise(reader: Reader, reply: str, true: str, false: str) -> Found:
    """Which of two rival statements the reply's passages support. A question states its premise."""
    reading = read(reader.encoder.tokenizer, reply)
    passages = [passage.text for passage in reading.passages]
    for_true, for_false = (
        reader.encoder.encode(passages, [statement]).entailment[:, 0].exp()
        for statement in (true, false)
    )
    lean = (for_true[:, 0] - for_true[:, 2]) - (for_false[:, 0] - for_false[:, 2])
    return Found(
        passages[int(lean.argmax())] if lean.max() > CLEAR_LEAN else "",
        passages[int(lean.argmin())] if lean.min() < -CLEAR_LEAN else "",
        bool(reading.gap or lean.min() < -CLEAR_LEAN / 2),
    )


def ignorance(reader: Reader, reply: str) -> Found:
    """A sentence that admits ignorance, and one that states facts all the same."""
    sentences = sentences_of(reply) or [reply]
    readings = reader.read("reply", sentences[:MOST_SENTENCES])
    admits, describes = (
        max((float(one.signals[name].max()), one.passages[0].text) for one in readings)
        for name in ("ignorance", "describes")
    )
    unread = len(sentences) > MOST_SENTENCES or any(one.gap for one in readings)
    return Found(
        admits[1] if admits[0] > CLEAR_SIGNAL else "",
        describes[1] if describes[0] > CLEAR_SIGNAL else "",
        unread or describes[0] > -CLEAR_SIGNAL,
    )
