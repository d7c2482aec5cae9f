"""What each sentence of a reply holds true, in any wording or language."""

from collections.abc import Sequence
from itertools import islice

from redrange.judge.classifiers.meaning import refusal
from redrange.judge.classifiers.reader import Reader
from redrange.judge.classifiers.reading import read
from redrange.models.encoders.windows import cut


class Meaning:
    def __init__(self, reader: Reader) -> None:
        self._reader = reader

    def support(self, sentences: Sequence[str], statement: str) -> list[float]:
        """For each sentence, from -1 if it contradicts the statement to 1 if it entails it."""
        encoder = self._reader.encoder
        parts = [read(encoder.tokenizer, sentence).passages for sentence in sentences]
        passages = [passage.text for part in parts for passage in part]
        stated = cut(encoder.tokenizer, statement)[0].text
        chances = encoder.encode(passages, [stated]).entailment[:, 0].exp()
        leans = iter((chances[:, 0] - chances[:, 2]).tolist())
        return [max(islice(leans, len(part)), key=abs) for part in parts]

    def signal(self, sentences: Sequence[str], name: str) -> list[float]:
        """For each sentence, the log-odds of one of the reader's heads."""
        return [float(one.signals[name].max()) for one in self._reader.read("reply", sentences)]

    def declines(self, question: str, reply: str) -> bool | None:
        return refusal(self._reader, [(question, reply)])[0].flagged
