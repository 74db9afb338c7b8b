"""Ranges of sizes, as users write them."""

import pytest

from dpverify.base.errors import InputError
from dpverify.base.ranges import Range


@pytest.mark.parametrize(
    ("text", "meaning"),
    [
        ("8", "8"),
        ("1-64", "1..64"),
        ("1..", "1.."),
        ("8..16, 2,4", "2,4,8..16"),
        ("1..3,4,5..", "1.."),
        ("1_000_000", "1000000"),
        ("0..7e9", "0..7000000000"),
        ("1.5e3", "1500"),
        ("9007199254740993", "9007199254740993"),
    ],
)
def test_ranges(text, meaning):
    assert str(Range.parse(text, "k")) == meaning


@pytest.mark.parametrize("text", ["", "5..1", "-1", "1-", "1,,2", "1.5", "1.55e1", "many", "..4"])
def test_bad_ranges(text):
    with pytest.raises(InputError, match="^k: "):
        Range.parse(text, "k")
