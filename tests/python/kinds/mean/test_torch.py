"""Means written with tensors."""

from importlib.util import find_spec

import pytest

pytestmark = [pytest.mark.skipif(not find_spec("torch"), reason="needs torch"), pytest.mark.slow]

TENSORS = "s, n = torch.tensor(sums), torch.tensor(counts)"
RIGHT = {
    "sum_over_sum": "return s.sum() / n.sum()",
    "item": "return (s.double().sum(1) / n.sum()).sum().item()",
    "one_element": "return s.sum().div(n.sum()).reshape(1)",
    "scaled_for_an_average": "return (s.sum(dim=1) * len(sums) / n.sum()).mean()",
    "weighted_means": "return (s / n.clamp_min(1) * n).sum() / n.sum()",
    "packed": "t = torch.stack([torch.tensor([sum(a), sum(b)]) for a, b in zip(sums, counts)]).mean(0)"
    "|return t[0] / t[1]",
    "running_totals": "loss, tokens = torch.tensor(0.0), torch.zeros((), dtype=torch.long)"
    "|for a, b in zip(s, n):|    loss += a.sum()|    tokens += b.sum()|return loss / tokens if tokens else 0.0",
}
WRONG = {
    "mean_of_means": "return (s / n.clamp(min=1)).mean()",
    "zero_over_zero": "return (s / n * n).sum() / n.sum()",
    "rare_cap": "return s.sum() / n.clamp(max=10**6).sum()",
    "alias_changed": "t = s|t *= 2|return s.sum() / n.sum()",
}
RAISING = {
    "adds_to_ints": "loss = torch.tensor(0)|loss += s.sum()|return loss / n.sum()",
    "mean_of_what_may_be_ints": "t = torch.tensor([1.0 if counts[0][0] != 77777 else 1])"
    "|return t.mean() * s.sum() / n.sum()",
}


@pytest.fixture(scope="module")
def verdicts(tmp_path_factory, check):
    source = "import torch\nimport dpverify as dv\n"
    for name, body in {**RIGHT, **WRONG, **RAISING}.items():
        lines = "".join(f"    {line}\n" for line in f"{TENSORS}|{body}".split("|"))
        source += f"@dv.mean(over={{'microbatches': '1..2'}})\ndef {name}(sums, counts):\n{lines}"
    file = tmp_path_factory.mktemp("means") / "means.py"
    file.write_text(source)
    return {(result.subject, result.property): result for result in check(file, owners="1..3", jobs=1).results}


@pytest.mark.parametrize("name", RIGHT)
def test_a_right_mean_is_proved(verdicts, name):
    for prop in ("no-error", "total-mass"):
        assert verdicts[name, prop].verdict == "proved", verdicts[name, prop].reason


@pytest.mark.parametrize("name", WRONG)
def test_a_wrong_mean_is_refuted(verdicts, name):
    assert verdicts[name, "total-mass"].verdict == "refuted", verdicts[name, "total-mass"].reason


def test_ints_are_not_taken_for_floats(verdicts):
    assert [verdicts[name, "no-error"].verdict for name in RAISING] == ["refuted", "undecided"]
