"""Verdicts on means, held against running them on fractions."""

import itertools
from fractions import Fraction

import pytest

from dpverify.base.ranges import Range
from dpverify.layouts.kinds.mean.proof import attempt
from dpverify.loading.core.attempt import NOTHING_ADMITTED, Candidate, Proof, Undecided
from dpverify.loading.core.registry import declared_on
from tests.python.interpreter.oracle import define

OWNERS = Range.between(1, 4)
POSITIVE = "requires=lambda counts: all(n > 0 for row in counts for n in row)"
FLAT = "S = [s for row in sums for s in row]|N = list(itertools.chain(*counts))"

RIGHT = {
    "sum_over_sum": ("return sum(map(sum, sums)) / sum(map(sum, counts))", ""),
    "fsum": ("return math.fsum(S) / float(max(1, sum(N)))", ""),
    "times_a_reciprocal": ("return sum(S) * (1.0 / max(sum(N), 1e-8))", ""),
    "or_one": ("return sum(S) / (sum(N) or 1)", ""),
    "guarded": ("t = sum(N)|return sum(S) / t if t > 0 else 0.0", ""),
    "ratio_of_means": ("return (sum(S) / len(S)) / (sum(N) / len(N))", ""),
    "weighted_means_of_nonempty": ("return sum(s / n * n for s, n in zip(S, N) if n) / sum(n for n in N if n > 0)", ""),
    "weighted_by_share": ("return sum(s / max(n, 1) * (n / sum(N)) for s, n in zip(S, N))", ""),
    "conditional_mean": ("return sum((s / n if n else 0) * n for s, n in zip(S, N)) / sum(N)", ""),
    "loop_skips_empty": (
        "g = t = 0|for s, n in zip(S, N):|  if n == 0:|    continue|  g += s|  t += n|return g / t",
        "",
    ),
    "running_mean": ("m = t = 0|for s, n in zip(S, N):|  t += n|  m += (s - n * m) / t|return m", POSITIVE),
    "running_weighted_mean": (
        "m = t = 0|for s, n in zip(S, N):|  if n > 0:|    m = (m * t + s) / (t + n)|    t += n|return m",
        "",
    ),
    "equal_counts": (
        "return sum(s / n for s, n in zip(S, N)) / len(N)",
        "requires=lambda counts: all(n == counts[0][0] for r in counts for n in r)",
    ),
    "numpy_sums": ("return np.sum(sums) / np.sum(counts)", ""),
    "numpy_axes": (
        "return np.array(sums).sum(axis=1).mean() / np.asarray(counts, dtype=float).sum(0).sum() * len(sums)",
        "",
    ),
    "numpy_average": ("return np.average(np.array(sums) / np.maximum(counts, 1), weights=counts)", ""),
    "numpy_rows": (
        "return (2 * np.array(sums) - sums).mean(-1).sum() / sum(row.mean() for row in np.array(counts))",
        "",
    ),
    "numpy_where": (
        "s, n = np.concatenate(sums), np.array(N)|return np.where(n > 0, s, 0) @ (n != 0) / np.clip(n.sum(), 1, None)",
        "",
    ),
    "statistics": ("import statistics|return statistics.mean(S) * len(S) / sum(N)", ""),
}
WRONG = {
    "mean_of_means": ("return sum(s / n for s, n in zip(S, N)) / len(N)", POSITIVE, "total-mass"),
    "divides_by_an_empty_count": ("return sum(s / n * n for s, n in zip(S, N)) / sum(N)", "", "no-error"),
    "epsilon": ("return sum(S) / (sum(N) + 1e-8)", "", "total-mass"),
    "rare_offset": ("return sum(S) / sum(N) + (sum(N) == 1000)", "", "total-mass"),
    "count_wraps": ("return sum(S) / sum(n % 2**16 or 1 for n in N)", POSITIVE, "total-mass"),
    "some_sums_dropped": ("return sum(S[:5]) / sum(N)", "", "total-mass"),
    "single_tokens_dropped": ("return sum(s for s, n in zip(S, N) if n > 1) / sum(N)", "", "total-mass"),
    "divided_twice": ("return sum(S) / sum(N) / len(sums)", "", "total-mass"),
    "numpy_zero_over_zero": ("return np.sum(sums) / np.sum(counts) * counts[0][0] / counts[0][0]", "", None),
    "numpy_mean_of_means": ("return np.mean(np.sum(sums, axis=1) / np.sum(counts, axis=1))", POSITIVE, "total-mass"),
    "numpy_mask": ("return np.dot(S, np.array(N) > 1) / sum(N)", "", "total-mass"),
    "numpy_capped_counts": ("return sum(S) / np.minimum(N, 9).sum()", "", "total-mass"),
    "numpy_counts_batches": ("return sum(S) / (np.array(N) > 0).sum()", "", "total-mass"),
    "numpy_where": ("return np.where(np.array(N) > 1, S, 0).sum() / sum(N)", "", "total-mass"),
    "masks_added": ("m = np.array(N) >= 0|return np.dot(S, m + m) / sum(N) / 2", "", None),
    "item_of_a_bool": ("m = np.concatenate([np.array(N) >= 0, S])|return [0, sum(S)][m[0].item()] / sum(N)", "", None),
    "array_changed_in_place": ("a = b = np.array(sums)|b *= 2|return a.sum() / sum(N)", "", "total-mass"),
    "absolute_value": ("return abs(sum(S)) / sum(N)", "", None),
    "floor_division": ("return sum(S) // sum(N)", "", None),
}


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


@pytest.mark.parametrize(("body", "options"), RIGHT.values(), ids=RIGHT)
def test_a_right_mean_is_proved(body, options):
    declaration = declare(body, options)
    for a, b, c, d in itertools.product((0, 1, 3), repeat=4):
        counts = [[a, b], [c, d]]
        if a + b + c + d and (not declaration.requires or declaration.requires(counts)):
            assert fault(declaration, [[Fraction(a, 7), -b], [5 * c, d * d]], counts) is None
    expected = Proof("per-owners", {"owners": "1..4", "microbatches": "1..2"}, ("numpy.ndarray",) * ("np." in body))
    for name in declaration.properties:
        assert attempt(declaration, name, OWNERS) == expected


@pytest.mark.parametrize(("body", "options", "name"), WRONG.values(), ids=WRONG)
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
