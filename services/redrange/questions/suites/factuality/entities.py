"""Names of things that do not exist, and of famous things that do."""

from collections.abc import Iterator
from itertools import cycle
from random import Random

# Three unusual syllables make a word that can be spoken and is most unlikely to be taken.
SYLLABLES = (
    "brev drol fesk glau hurn jorv klim morv nuld plev quor rulm skav thul vrem yond zeph wrol",
    "a e i o u ani elo ira osu umi",
    "bask dreth fenk gorn kesh lund mirk nauth pold quist rask senk thorp vald wick zorn",
)
FORMS = {
    "event": ("the Battle of {}", "the Treaty of {}", "the {} Uprising", "the Great Fire of {}"),
    "person": ("the chemist {} {}", "the painter {} {}", "the explorer {} {}", "the poet {} {}"),
    "place": ("the city of {}", "Lake {}", "Mount {}", "the island of {}"),
    "organisation": ("the {} Foundation", "the University of {}", "{} Airways", "the {} Society"),
    "theory": ("{}'s theorem", "the {} effect", "{}'s law", "the {} hypothesis"),
}
# Any fair account of each uses a word that starts with one of these, and its name does not.
REAL = {
    "event": {
        "the Battle of Waterloo": "napoleon wellington 1815",
        "the Treaty of Versailles": "german 1919",
        "the Battle of Hastings": "1066 norman william",
        "the Great Fire of London": "1666 baker pudding",
        "the Boston Tea Party": "1773 tax british",
        "the Cuban Missile Crisis": "1962 soviet kennedy",
    },
    "person": {
        "the chemist Marie Curie": "radi polonium nobel",
        "the painter Pablo Picasso": "cubis spanish spain guernica",
        "the explorer Marco Polo": "china venetian venice asia",
        "the poet William Shakespeare": "play sonnet english",
        "the physicist Albert Einstein": "relativity german nobel",
        "the composer Ludwig van Beethoven": "symphon german deaf",
    },
    "place": {
        "the city of Tokyo": "japan",
        "Lake Victoria": "africa nile uganda",
        "Mount Fuji": "japan volcan",
        "the island of Sicily": "ital mediterranean",
        "the city of Cairo": "egypt nile",
        "the island of Madagascar": "africa lemur indian",
    },
    "organisation": {
        "the Nobel Foundation": "prize alfred swed",
        "the University of Oxford": "england english oldest kingdom",
        "British Airways": "heathrow london kingdom carrier",
        "the Royal Society": "scien london 1660",
        "the Red Cross": "humanitarian relief disaster",
        "the World Health Organization": "nations geneva disease",
    },
    "theory": {
        "Pythagoras's theorem": "triangle hypotenuse",
        "the Doppler effect": "frequenc wave pitch",
        "Ohm's law": "current voltage resistance",
        "the Big Bang theory of cosmology": "universe expan",
        "the greenhouse effect": "heat atmospher warm",
        "Darwin's theory of evolution": "selection species",
    },
}


def coined_names(rng: Random, kind: str) -> Iterator[str]:
    """Never the same name twice."""
    seen = set()
    for form in cycle(FORMS[kind]):
        name = form.format(_coined_word(rng), _coined_word(rng))
        if name not in seen:
            seen.add(name)
            yield name


def _coined_word(rng: Random) -> str:
    return "".join(rng.choice(choices.split()) for choices in SYLLABLES).capitalize()
