"""Verdicts on means, held against running them on fractions."""

import itertools
from fractions import Fraction

import pytest

from dpverify.base.ranges import Range
from dpverify.python.core.attempt import NOTHING_ADMITTED, Candidate, Proof, Undecided
from dpverify.python.core.registry import declared_on
from dpverify.python.kinds.mean.proof import attempt
from tests.python.interpreter.oracle import define

OWNERS = Range.between(1, 4)
POSITIVE = "requires=lambda counts: all(n > 0 for row in counts for n in row)"
FLAT = "S = [s for row in sums for s in row]|N = list(itertools.chain(*counts))"

RIGHT = [
    ("return sum(map(sum, sums)) / sum(map(sum, counts))", ""),
    ("return math.fsum(S) / float(max(1, sum(N)))", ""),
    ("return sum(S) * (1.0 / max(sum(N), 1e-8))", ""),
    ("return sum(S) / (sum(N) or 1)", ""),
    ("t = sum(N)|return sum(S) / t if t > 0 else 0.0", ""),
    ("return (sum(S) / len(S)) / (sum(N) / len(N))", ""),
    ("return sum(s / n * n for s, n in zip(S, N) if n) / sum(n for n in N if n > 0)", ""),
    ("return sum(s / max(n, 1) * (n / sum(N)) for s, n in zip(S, N))", ""),
    ("return sum((s / n if n else 0) * n for s, n in zip(S, N)) / sum(N)", ""),
    ("g = t = 0|for s, n in zip(S, N):|  if n == 0:|    continue|  g += s|  t += n|return g / t", ""),
    ("m = t = 0|for s, n in zip(S, N):|  t += n|  m += (s - n * m) / t|return m", POSITIVE),
    ("m = t = 0|for s, n in zip(S, N):|  if n > 0:|    m = (m * t + s) / (t + n)|    t += n|return m", ""),
    (
        "return sum(s / n for s, n in zip(S, N)) / len(N)",
        "requires=lambda counts: all(n == counts[0][0] for r in counts for n in r)",
    ),
    ("return np.sum(sums) / np.sum(counts)", ""),
    ("return np.array(sums).sum(axis=1).mean() / np.asarray(counts, dtype=float).sum(0).sum() * len(sums)", ""),
    ("return np.average(np.array(sums) / np.maximum(counts, 1), weights=counts)", ""),
    ("return (2 * np.array(sums) - sums).mean(-1).sum() / sum(row.mean() for row in np.array(counts))", ""),
    (
        "s, n = np.concatenate(sums), np.array(N)|return np.where(n > 0, s, 0) @ (n != 0) / np.clip(n.sum(), 1, None)",
        "",
    ),
    ("import statistics|return statistics.mean(S) * len(S) / sum(N)", ""),
]
WRONG = [
    ("return sum(s / n for s, n in zip(S, N)) / len(N)", POSITIVE, "total-mass"),
    ("return sum(s / n * n for s, n in zip(S, N)) / sum(N)", "", "no-error"),
    ("return sum(S) / (sum(N) + 1e-8)", "", "total-mass"),
    ("return sum(S) / sum(N) + (sum(N) == 1000)", "", "total-mass"),
    ("return sum(S) / sum(n % 2**16 or 1 for n in N)", POSITIVE, "total-mass"),
    ("return sum(S[:5]) / sum(N)", "", "total-mass"),
    ("return sum(s for s, n in zip(S, N) if n > 1) / sum(N)", "", "total-mass"),
    ("return sum(S) / sum(N) / len(sums)", "", "total-mass"),
    ("return np.sum(sums) / np.sum(counts) * counts[0][0] / counts[0][0]", "", None),
    ("return np.mean(np.sum(sums, axis=1) / np.sum(counts, axis=1))", POSITIVE, "total-mass"),
    ("return np.dot(S, np.array(N) > 1) / sum(N)", "", "total-mass"),
    ("return sum(S) / np.minimum(N, 9).sum()", "", "total-mass"),
    ("return sum(S) / (np.array(N) > 0).sum()", "", "total-mass"),
    ("return np.where(np.array(N) > 1, S, 0).sum() / sum(N)", "", "total-mass"),
    ("m = np.array(N) >= 0|return np.dot(S, m + m) / sum(N) / 2", "", None),
    ("m = np.concatenate([np.array(N) >= 0, S])|return [0, sum(S)][m[0].item()] / sum(N)", "", None),
    ("a = b = np.array(sums)|b *= 2|return a.sum() / sum(N)", "", None),
    ("return abs(sum(S)) / sum(N)", "", None),
    ("return sum(S) // sum(N)", "", None),
]


def declare(body, options):
    lines = "".join(f"  {line}\n" for line in f"{FLAT}|{body}".split("|"))
    return declared_on(define(f"@dv.mean(over={{'microbatches': '1..2'}}, {options})\ndef f(sums, counts):\n{lines}"))[
        0
    ]


def fault(declaration, sums, counts):
    try:
        result = declaration.function([list(row) for row in sums], [list(row) for row in counts])
    except ZeroDivisionError:
        return "no-error"
    right = Fraction(sum(map(sum, sums)), sum(map(sum, counts)))
    return None if abs(result - right) < 1e-13 else "total-mass"


@pytest.mark.parametrize(("body", "options"), RIGHT)
def test_a_right_mean_is_proved(body, options):
    declaration = declare(body, options)
    for a, b, c, d in itertools.product((0, 1, 3), repeat=4):
        counts = [[a, b], [c, d]]
        if a + b + c + d and (not declaration.requires or declaration.requires(counts)):
            assert fault(declaration, [[Fraction(a, 7), -b], [5 * c, d * d]], counts) is None
    expected = Proof("per-owners", {"owners": "1..4", "microbatches": "1..2"}, ("numpy.ndarray",) * ("np." in body))
    for name in declaration.properties:
        assert attempt(declaration, name, OWNERS) == expected


@pytest.mark.parametrize(("body", "options", "name"), WRONG)
def test_a_wrong_mean_is_refuted_where_it_really_fails_or_is_undecided(body, options, name):
    declaration = declare(body, options)
    outcome = attempt(declaration, name or "total-mass", OWNERS)
    assert isinstance(outcome, Candidate if name else Undecided)
    if name:
        assert fault(declaration, outcome.data["sums"], outcome.data["counts"]) == name


def test_a_precondition_that_no_counts_meet_proves_nothing():
    declaration = declare("return 0", "requires=lambda counts: counts[0][0] < 0")
    assert isinstance(attempt(declaration, "total-mass", OWNERS), Undecided)
    assert isinstance(attempt(declaration, NOTHING_ADMITTED, OWNERS), Proof)
