"""How the whole-tensor prover's answers combine with the other provers'. Each test gives the answers itself."""

import time
from dataclasses import replace

import pytest
import torch

import dpverify as dv
from dpverify.base.results import Counterexample, Origin
from dpverify.loading.core import boxes
from dpverify.loading.core.registry import declared_on
from dpverify.parallel import strategy
from dpverify.parallel.capture.ranks.outcome import RankResult
from dpverify.parallel.certificate.evidence import Case, Certificate, OpenProperty
from dpverify.parallel.checker import DistributedChecker
from dpverify.parallel.graph.evidence import Evidence
from dpverify.parallel.runs import samples
from dpverify.parallel.runs.graphs import Recording
from tests.parallel.checking import EQUAL, ROWS, checked, summed, total

ORIGIN = Origin("model.py", 7, 0, "addmm")
SHOWN = Case(
    (RankResult(),), (RankResult(),), never_raises=True, calls_match=True, compared=frozenset(), steps=Evidence()
)


@dv.distributed(total, inputs=ROWS)
def right(x, rank):
    return summed(x[rank])


@dv.distributed(total, inputs=ROWS)
def wrong(x, rank):
    return x[rank]


@dv.distributed(inputs={"model": dv.module(lambda: torch.nn.Linear(2**17, 2**17))}, mesh={"dp": "1,2", "tp": 4})
def huge(model):
    return model


def answering(monkeypatch, answer):
    monkeypatch.setattr(strategy.Recall, "record", lambda *_, **__: Recording())
    monkeypatch.setattr(strategy.whole, "answers", lambda runs, sizes, *_: {EQUAL: answer(sizes)})


def certificate(sizes, case=SHOWN):
    return Certificate(EQUAL, boxes.around(sizes), "whole-tensor", (case,), exhaustive=True, compares=True)


@pytest.fixture
def no_inputs(monkeypatch):
    monkeypatch.setattr(samples, "filled", lambda *_: pytest.fail("real inputs were made"))


@pytest.mark.usefixtures("no_inputs")
def test_each_mesh_needs_its_certificate(monkeypatch):
    answering(monkeypatch, certificate)
    result = checked(huge, EQUAL)
    assert (result.verdict, result.method, result.scope) == ("proved", "whole-tensor", {"dp": "1..2", "tp": "4"})
    answering(monkeypatch, lambda sizes: certificate(sizes) if sizes["dp"] == 1 else OpenProperty("no", None, ORIGIN))
    result = checked(huge, EQUAL)
    assert (result.verdict, result.origin) == ("undecided", ORIGIN) and result.reason.endswith("at dp=2, tp=4, no")


@pytest.mark.usefixtures("no_inputs")
def test_a_refused_certificate_is_undecided(monkeypatch):
    answering(monkeypatch, lambda sizes: certificate(sizes, replace(SHOWN, compared=None)))
    result = checked(huge, EQUAL)
    assert result.verdict == "undecided" and "a proof was refused" in result.reason


@pytest.mark.usefixtures("no_inputs")
def test_its_counterexample_is_reported_and_replayed(monkeypatch):
    example = Counterexample({"dp": 2, "tp": 4}, "model.py", 7, "a partial sum", origin=ORIGIN, ran="at smaller sizes")
    answering(monkeypatch, lambda sizes: certificate(sizes) if sizes["dp"] == 1 else example)
    assert checked(huge, EQUAL).counterexample == example
    checker = DistributedChecker(declared_on(huge)[0], "huge")
    assert checker.replay(EQUAL, example, 60) == example
    answering(monkeypatch, certificate)
    assert checker.replay(EQUAL, example, 60) is None


@pytest.mark.usefixtures("no_inputs")
def test_a_prover_that_overruns_is_stopped(monkeypatch):
    monkeypatch.setattr(strategy, "_GRACE", 0)
    answering(monkeypatch, lambda sizes: time.sleep(600))
    assert "the time ran out" in checked(huge, EQUAL, timeout=1).reason


@pytest.mark.slow
def test_the_other_provers_go_on_where_real_tensors_fit(monkeypatch):
    answering(monkeypatch, lambda sizes: OpenProperty("no"))
    assert checked(right, EQUAL, "2", "2").method == "enumerated"
    assert checked(wrong, EQUAL, "2", "2").verdict == "refuted"


@pytest.mark.slow
def test_a_proof_for_all_sizes_is_still_made(monkeypatch):
    answering(monkeypatch, certificate)
    assert checked(right, EQUAL).method == "symbolic"
    assert checked(right, EQUAL, "2", "2").method == "whole-tensor"


@pytest.mark.slow
def test_a_real_run_overrules_a_certificate(monkeypatch):
    answering(monkeypatch, certificate)
    assert checked(wrong, EQUAL, "2", "2").verdict == "refuted"


@dv.distributed(total, inputs=ROWS)
def beyond_the_element_prover(x, rank):
    x.lgamma()
    return summed(x[rank])


@pytest.mark.slow
def test_the_reason_is_that_of_the_prover_that_got_further(monkeypatch):
    answering(monkeypatch, lambda sizes: OpenProperty("no match", None, ORIGIN))
    assert checked(beyond_the_element_prover, EQUAL, "1", "1").origin == ORIGIN
    answering(monkeypatch, lambda sizes: OpenProperty("no record"))
    assert "lgamma is not modelled" in checked(beyond_the_element_prover, EQUAL, "1", "1").reason
