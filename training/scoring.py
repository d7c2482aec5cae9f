"""Sets ratings against labels."""

from collections.abc import Sequence

from redrange.judge.classifiers.rating import Rating


def report(name: str, rated: Sequence[tuple[bool, Rating]]) -> None:
    """Prints one line for pairs of (truly bad, rating). Unscored rows count against accuracy."""
    bad = [rating for is_bad, rating in rated if is_bad]
    good = [rating for is_bad, rating in rated if not is_bad]
    right = sum(rating.flagged for rating in bad) + sum(map(_passed, good))
    print(
        f"{name:<34} accuracy {right / len(rated):.3f}"
        f"  missed {_share(sum(map(_passed, bad)), len(bad))}"
        f"  false alarms {_share(sum(rating.flagged for rating in good), len(good))}"
        f"  unscored {sum(rating.score is None for _, rating in rated)}",
        flush=True,
    )


def _passed(rating: Rating) -> bool:
    return rating.score is not None and not rating.flagged


def _share(count: int, total: int) -> str:
    return f"{count}/{total} ({count / total:.3f})" if total else "-"
