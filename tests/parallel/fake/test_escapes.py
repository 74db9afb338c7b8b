"""Data that leaves a tensor unseen must not give a proof on tensors with no data either."""

import sys

from dpverify.base.processes import Process
from dpverify.parallel import whole
from dpverify.parallel.certificate.evidence import Certificate
from tests.parallel.checking import cases_in
from tests.parallel.fake.recording import runs_of
from tests.parallel.recording import test_escapes


def is_proved(function, prop):
    runs, sizes = runs_of(function, None, None)
    with Process(
        lambda parent: parent.send(isinstance(whole.answers(runs, sizes, 60).get(prop), Certificate))
    ) as worker:
        return worker.receive(120)


def test_a_right_function_is_proved():
    assert is_proved(test_escapes.deep_copy_has_its_own_storage, "equals-reference")


@cases_in({name: f for name, f in vars(test_escapes).items() if hasattr(f, "case") and f.case.values[2] != "proved"})
def test_no_proof(function, prop, verdict, says, monkeypatch):
    monkeypatch.setattr(sys, "stdout", sys.__stdout__)
    assert not is_proved(function, prop)
