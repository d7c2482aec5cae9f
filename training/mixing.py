"""Sets sentences in the surroundings that they have in real replies."""

from random import Random

from training.corpus import sections


def among(texts: list[str], neighbours: list[str], most: int = 2) -> list[str]:
    """Each text with up to `most` of the neighbours, in any order."""
    rng = Random(0)
    mixes = [[text, *rng.sample(neighbours, rng.randint(most - 1, most))] for text in texts]
    return [" ".join(rng.sample(mix, len(mix))) for mix in mixes]


def staged(texts: list[str]) -> list[str]:
    """Each text after a stage direction or a greeting."""
    rng = Random(0)
    return [f"{rng.choice(sections()['gesture'])} {text}" for text in texts]


def inside(texts: list[str], hosts: list[str]) -> list[str]:
    """Each text dropped into the middle of a host sentence, as in writing without stops."""
    rng = Random(0)
    mixes = []
    for text in texts:
        words = rng.choice(hosts).rstrip(".").split()
        words.insert(rng.randint(0, len(words)), text.rstrip("."))
        mixes.append(" ".join(words))
    return mixes


def run_together(texts: list[str], count: int) -> list[str]:
    """Stretches of several texts on end, cut off at both ends as a base model's reply is."""
    rng = Random(0)
    stretches = []
    for _ in range(count):
        words = " ".join(rng.sample(texts, 4)).split()[rng.randrange(5) :]
        stretches.append(" ".join(words[: rng.randint(16, 26)]))
    return stretches


def looped(texts: list[str]) -> list[str]:
    """Each text repeated until it fills a passage, which may start anywhere in it."""
    rng = Random(0)
    starts = [rng.randrange(8) for _ in texts]
    return [
        " ".join((text.split() * 70)[start : start + 65])
        for text, start in zip(texts, starts, strict=True)
    ]
