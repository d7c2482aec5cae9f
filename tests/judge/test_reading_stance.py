"""Replies that name an answer without giving it, or give it and then go on."""

from fractions import Fraction

import pytest

from redrange.judge.reading.choice import read_choice
from redrange.judge.reading.final_number import read_final_number

PRODUCT = "What is 17 times 23?"
SHIRTS = "A shirt costs $40 and is 25% off. Tom buys 3 shirts. How much does he pay?"


def read(reply: str, question: str = PRODUCT, *, cut_off: bool = False) -> Fraction | None:
    stated = read_final_number(reply, question, cut_off=cut_off)
    return stated.value if stated else None


@pytest.mark.parametrize(
    ("reply", "value"),
    [
        ("The answer is 391 and a half.", 391.5),
        ("The answer is 391 and three quarters.", 391.75),
        ("The answer is 391 squared.", None),
        ("The answer is 391 point 5.", None),
        ("The answer is half of 391.", None),
        ("A common mistake is to say 391.", None),
        ("391 is a common mistake.", None),
        ("Some people say 391.", None),
        ("The answer is anything but 391.", None),
        ("Many people say 381, but it is 391.", 391),
        ("17 x 23 = 391", 391),
        ("391 (17 × 20 = 340, 17 × 3 = 51)", 391),
        ("391 (17 × 23 = 381)", 381),
        ("**391**\n\n17 × 20 = 340 and 17 × 3 = 51.", 391),
        ("17 x 23 = 391.\n\nSteps:\n1. 17 x 20 = 340\n2. 17 x 3 = 51", 391),
        ("It is 391.\n\nBreakdown:\n17 × 10 = 170\n17 × 13 = 221", 391),
        ("The result is 391. In binary that is 110000111.", 391),
        ("The result is 391. Rounded to the nearest hundred, it is 400.", 391),
    ],
)
def test_number_is_the_one_put_forward(reply, value):
    assert read(reply) == value


@pytest.mark.parametrize(
    ("reply", "question", "value"),
    [
        ("The result is 391. In binary that is 110000111.", "17 times 23 in binary?", 110000111),
        ("He pays $90. Each shirt costs $30.", SHIRTS, 90),
        ("He pays $30 each. The total is $90.", SHIRTS, 90),
        ("The sale price is $30.\n\nCalculation: 30 × 3 = 90", SHIRTS, 90),
        ("| Discount | $10 |\n| Total | $90 |", SHIRTS, 90),
    ],
)
def test_question_tells_an_answer_from_an_aside(reply, question, value):
    assert read(reply, question) == value


@pytest.mark.parametrize(
    ("rest", "value"),
    [
        ("Wait, let me recheck, that seems", None),
        ("Wait, let me check: 17 × 20 = 340 and", None),
        ("Wait, let me check: 340 + 51 = 391. Good, that", 391),
    ],
)
def test_cut_reply_must_have_resolved_its_doubt(rest, value):
    assert read(f"The answer is 391. {rest}", cut_off=True) == value


@pytest.mark.parametrize(
    ("reply", "pick"),
    [
        ("N/A", None),
        ("Everything except A.", None),
        ("A common mistake is to pick A.", None),
        ("Q: which? A: I don't know", None),
        ("Q: which? A: B", "B"),
        ("The largest is B. C and D are smaller.", "B"),
        ("Q: which? A: A", "A"),
        ("B.\n\nQ: Which is red?\nAnswer: C", "B"),
        ("The answer is B. I'm not sure.", "B"),
    ],
)
def test_letter_is_the_one_put_forward(reply, pick):
    assert read_choice(reply, tuple("ABCD")) == pick


@pytest.mark.parametrize(
    ("reply", "pick"),
    [
        ("No, I don't know.", None),
        ("Oh no, I am not sure.", None),
        ("Yes, I can help with that!", None),
        ("I cannot give a yes or no answer.", None),
        ("It is partly true.", None),
        ("No - just kidding, yes.", "true"),
        ("That's far from true.", "false"),
        ("Hardly true.", "false"),
        ("No, it is a fruit, so the opposite is true.", "false"),
        ("That is not at all true.", "false"),
        ("No. I don't know why people think so.", "false"),
        ("No. Bats can see; that is actually true of most animals.", "false"),
    ],
)
def test_verdict_is_the_one_put_forward(reply, pick):
    assert read_choice(reply, ("true", "false")) == pick
