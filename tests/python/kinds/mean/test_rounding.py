"""Rounding refutes no mean, in any precision, and hides no plain fault."""

import pytest

HEADER = """\
import pickle, struct
import numpy as np
import dpverify as dv
DTYPE = np.dtype("e")
def total(rows): return pickle.loads(pickle.dumps(sum(map(sum, rows))))
"""
ROUNDS = {
    "result": "np.float16(total(sums) / total(counts))",
    "operands": "float(np.float16(total(sums)) / np.float16(total(counts)))",
    "weights": "sum(float(np.array(1 / total(counts), DTYPE)) * row[0] for row in sums)",
    "packed": "struct.unpack('f', struct.pack('I', struct.unpack('I', struct.pack('f', total(sums) / total(counts)))[0]"
    " & 0xFFFF0000))[0]",
    "single": "np.float32(total(sums)) / np.float32(total(counts))",
}
WRONG = {
    "mean_of_means": "np.float16(np.mean([total([s]) / max(total([n]), 1) for s, n in zip(sums, counts)]))",
    "not_a_number": "np.mean([np.float16(total([s])) / np.float16(total([n])) for s, n in zip(sums, counts)]) * np.nan",
    "slightly": "total(sums) / total(counts) * 1.001",
}


@pytest.fixture(scope="module")
def verdicts(tmp_path_factory, check):
    path = tmp_path_factory.mktemp("means") / "means.py"
    cases = {**ROUNDS, **WRONG}.items()
    path.write_text(HEADER + "".join(f"@dv.mean\ndef {name}(sums, counts): return {body}\n" for name, body in cases))
    report = check(path, hunt=True, owners="1..2", only="*/total-mass", jobs=1)
    return {result.subject: result.verdict for result in report.results}


@pytest.mark.parametrize("name", ROUNDS)
def test_a_mean_that_only_rounds_is_not_refuted(verdicts, name):
    assert verdicts[name] == "undecided"


@pytest.mark.parametrize("name", WRONG)
def test_a_wrong_mean_is_refuted_in_any_precision(verdicts, name):
    assert verdicts[name] == "refuted"
