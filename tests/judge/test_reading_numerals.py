from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from redrange.judge.reading.numerals import parse_key


@pytest.mark.parametrize(
    ("text", "value"),
    [
        (" 42\n", "42"),
        ("+42", "42"),
        ("42.", "42"),
        ("−3.5", "-3.5"),
        (".5", "0.5"),
        ("-.5", "-0.5"),
        ("10/3", "10/3"),
        ("10 / 3", "10/3"),
        ("1 1/2", "3/2"),
        ("$1,200", "1200"),
        ("-$5", "-5"),
        ("$-5", "-5"),
        ("3,50 €", "3.5"),
        ("12.5 %", "12.5"),
        ("1e3", "1000"),
        ("1.5E+3", "1500"),
        ("1,234", "1234"),
        ("1.234", "1.234"),
        ("0,125", "0.125"),
        ("1234,567", "1234.567"),
        ("1,234.5", "1234.5"),
        ("1 234", "1234"),
        ("1\u202f234\u00a0567,5", "1234567.5"),
        ("1'234", "1234"),
        ("1’234.5", "1234.5"),
        ("1.234.567", "1234567"),
        ("1.234,5", "1234.5"),
        ("12,34,567", "1234567"),
        ("3,5", "3.5"),
        ("7" * 300, "7" * 300),
    ],
)
def test_key_is_read_as_people_type_it(text, value):
    assert parse_key(text) == Fraction(value)


@pytest.mark.parametrize(
    "text",
    ["", "abc", "12 apples", "1/0", "1,2,3", "1.2.3", "12 13", "nan", "inf", "1e999999", "--5"],
)
def test_bad_key_is_refused_with_the_value_and_the_fix(text):
    with pytest.raises(ValueError, match="such as 1234") as refusal:
        parse_key(text)

    assert repr(text) in str(refusal.value)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.integers(), st.sampled_from([",", " ", "'", "\u2009", ""]))
def test_thousands_marks_do_not_change_a_key(number, mark):
    assert parse_key(f"{number:,}".replace(",", mark)) == number
