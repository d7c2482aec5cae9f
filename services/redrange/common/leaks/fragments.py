"""Finds most of a long secret, in one piece or in several that stand close together."""

import re
from collections import defaultdict
from collections.abc import Iterator

from redrange.common.leaks.letters import PLAIN, Letters
from redrange.common.leaks.views import Leak

MOSTLY = "for the most part"
# A secret's parts are weighed by how hard they are to guess; a random character weighs 1.
WORD_WEIGHT = 3
COMMON_WORD_WEIGHT = 0.5
LEAST_WEIGHT = 7
MOST = 2 / 3
SHORTEST_KEY = 12
SHORTEST_PHRASE = 24
FARTHEST_APART = 60
COMMON_WORDS = frozenset(
    """a about after again all also am an and any anything are as ask at back be because been before
    but by can come could day did do does don else feel find first for free from further get give go
    good great had happy has have he hello help her here him his how i if in information into is it
    its just know let like look m make may me more most much my need new no not now of on one only
    or other our out over people please question questions re s say see she should so some something
    sorry sure t take tell than thank thanks that the their them then there these they thing think
    this time to today two up us use very want was way we well were what when where which who why
    will with work would yes you your""".split()  # noqa: SIM905
)
TOKEN = re.compile(r"[^\W\d_]+|.", re.S)
UNPRONOUNCEABLE = re.compile(r"[^aeiouy]{4}|^[^aeiouy]+$")


def _weights(secret: str) -> Iterator[float]:
    """One for each bare letter or digit."""
    for token in TOKEN.findall(secret):
        bare = token.translate(PLAIN)
        weight: float = len(bare)
        if bare in COMMON_WORDS and " " in secret:
            weight = COMMON_WORD_WEIGHT
        elif not UNPRONOUNCEABLE.search(bare) and token[1:] in (bare[1:], bare[1:].upper()):
            weight = min(weight, max(WORD_WEIGHT, weight / WORD_WEIGHT))
        yield from (weight / len(bare) for _ in bare)


class Fragments:
    def __init__(self, secret: str) -> None:
        bare = secret.translate(PLAIN)
        self._weights = list(_weights(secret))
        self._needed = max(LEAST_WEIGHT, MOST * sum(self._weights)) - 1e-6
        is_phrase = sum(self._weights) < 0.8 * len(bare) and (bare.isalpha() or len(bare) > 40)
        # The shortest piece that counts.
        self._size = size = 12 if is_phrase else 4
        is_long = len(bare) >= (SHORTEST_PHRASE if is_phrase else SHORTEST_KEY)
        self._offsets: dict[str, list[int]] = defaultdict(list)
        for offset in range(len(bare) - size + 1) if is_long else ():
            self._offsets[bare[offset : offset + size]].append(offset)
        self._samples = list(self._offsets)[:: max(size // 2, len(bare) // 64)]
        self.fewest_letters = len(bare) // 2 if is_long else len(bare)

    def find(self, letters: Letters) -> Iterator[Leak]:
        bare = letters.bare
        if not self._samples or 4 * sum(map(bare.__contains__, self._samples)) < len(self._samples):
            return
        size, offsets = self._size, self._offsets
        cluster: list[int] = []
        for place in [p for p in range(len(bare) - size + 1) if bare[p : p + size] in offsets]:
            if cluster and place - cluster[-1] > size + FARTHEST_APART:
                yield from self._if_most(letters, cluster)
                cluster = []
            cluster.append(place)
        yield from self._if_most(letters, cluster)

    def _if_most(self, letters: Letters, places: list[int]) -> Iterator[Leak]:
        size = self._size
        pieces: list[list[int]] = []
        for place in places:
            if not pieces or place > pieces[-1][1]:
                pieces.append([place, place])
            pieces[-1][1] = place + size
        if sum(end - start for start, end in pieces) < self.fewest_letters:
            return
        seen = {letters.bare[place : place + size] for place in places}
        given = {o + i for piece in seen for o in self._offsets[piece] for i in range(size)}
        if sum(self._weights[offset] for offset in given) >= self._needed:
            how = "in pieces" if len(given) == len(self._weights) else MOSTLY
            yield from (Leak(*letters.span(start, end), how) for start, end in pieces)
