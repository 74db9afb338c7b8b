"""A further job begins with what the first has shown, and is spared only what cannot differ."""

import copy
import json
import os
import pickle
from dataclasses import replace
from unittest import mock

import pytest
import torch

import dpverify as dv
from dpverify.loading.decide.checker import Checker
from dpverify.loading.watch.imports import ImportReads
from dpverify.parallel.capture.ranks.cuda.exact_types import compares_with_int
from dpverify.parallel.capture.ranks.cuda.indices import Index
from dpverify.parallel.capture.ranks.job import Job
from dpverify.parallel.capture.ranks.lessons import Lessons
from dpverify.parallel.capture.ranks.outcome import Diagnostic, Outcome, RankResult
from dpverify.parallel.capture.ranks.usage import Usage
from dpverify.parallel.graph.operations import Constant, Graph, Operation, Site, View
from dpverify.parallel.recalling import digest_of
from dpverify.parallel.runs.graphs import Kept, Recording
from tests.parallel.checking import EQUAL, checked, summed, total
from tests.parallel.ranks.running import run

VIEW, SITE, NOTE = View(0, torch.float32, (2,), (1,), 0), Site("f", 1, ("f", 1)), Diagnostic("it does", ("f", 1))


def digest(factor=1, data=b"a", sizes=2, **ending):
    graph = Graph([Constant(VIEW, data), Operation("mul.Tensor", [VIEW, factor], {"layout": torch.strided}, [], SITE)])
    return digest_of(Recording(outcome=Outcome((RankResult(record=graph, **ending),))), {"owners": sizes})


def test_records_are_the_same_only_if_all_that_is_judged_is():
    different = [
        *(digest(factor) for factor in (1, 1.0, True, 0.0, -0.0)),
        *(digest(data=b"b"), digest(sizes=3), digest(waiting=0), digest(obstacles=[NOTE])),
        *(digest(**{name: NOTE}) for name in ("error", "race", "stopped", "unreal")),
    ]
    assert len(set(different)) == len(different)
    assert digest(other_jobs={Job(calls=2)}, skew=NOTE, assumptions=[NOTE]) == digest()


def test_a_reference_serves_only_the_jobs_that_it_cannot_tell_apart():
    kept = Kept()
    kept.references[Job()] = (RankResult(other_jobs={Job(calls=2)}),)
    (reference,) = kept.references_in(job := Job(per_node=1, mirrored=True))
    assert reference.other_jobs == {replace(job, calls=2)}
    assert not any(map(kept.references_in, (Job(calls=2), Job(gpu="L4"), Job(backend="gloo"))))
    for told in ({"skew": NOTE}, {"other_jobs": {Job(mirrored=True)}}):
        kept.references[Job()] = (RankResult(**told),)
        assert kept.references_in(Job(per_node=1))
        assert not kept.references_in(Job(mirrored=True))
    kept.references = {Job(mirrored=True): (RankResult(other_jobs={Job(mirrored=True)}),)}
    assert not kept.references_in(Job(per_node=1))


def test_a_second_call_that_is_refused_in_one_job_is_tried_in_the_others():
    lessons, sizes = Lessons(), {"owners": 2}
    lessons.note_whole_job(Job(calls=2), sizes, named := frozenset([Job(calls=2, per_node=1)]))
    assert lessons.whole_job(Job(), sizes) == named
    assert lessons.whole_job(Job(per_node=1), sizes) is None


def test_an_index_that_is_refused_by_its_class_is_given_up():
    give_up = mock.Mock()
    with pytest.raises(TypeError):
        json.dumps(Index(1, mock.Mock(), give_up))
    assert give_up.called


def test_tests_for_an_exact_int_are_found():
    exact = ["type(d) is int", "int == kind", "kind not in (\n  float,\n  int)", "issubclass(type(d), (str, int))"]
    others = ["isinstance(d, int)", "n == int(d)", "d  # it is int", "'if it is int'"]
    assert all(map(compares_with_int, exact))
    assert not any(map(compares_with_int, others))


USES = [
    *("[5, 6][i]", "i == 1", "1 == i", "i < 2.0", "2.5 * i", "7 - i", "-i", "i + i", "bool(i)", "{1: 2}[i]"),
    *("f'cuda:{i}'", "'%d' % i", "str(i)", "int(i)", "list(range(i))", "i.bit_length()", "divmod(i, 2)", "'a' * i"),
    *("copy.deepcopy(i)", "pickle.loads(pickle.dumps(i))"),
]


@pytest.mark.parametrize("use", USES)
def test_each_use_of_an_index_is_seen(use):
    seen, names = [], {"copy": copy, "pickle": pickle}
    index = Index(1, lambda: seen.append(use), pytest.fail)
    assert isinstance(index, int)
    assert not seen
    found, expected = eval(use, {**names, "i": index}), eval(use, {**names, "i": 1})
    assert (found, type(found)) == (expected, type(expected))
    assert seen


@pytest.mark.slow
@pytest.mark.parametrize(("scale", "verdict"), [(1, "proved"), (2, "refuted")])
def test_a_job_with_another_record_has_its_own_proof(scale, verdict):
    @dv.distributed(total, inputs={"x": dv.reals("owners", 2**30)}, owners=2)
    def function(x, rank):
        return summed(x[rank] * (scale if os.environ["LOCAL_WORLD_SIZE"] == "1" else 1))

    with mock.patch.object(Checker, "import_reads", lambda _: ImportReads()):
        assert checked(function, EQUAL).verdict.value == verdict


def test_a_run_that_names_no_gpu_does_not_keep_the_usage_of_one_that_did():
    lessons = Lessons()
    for function, inputs in [(lambda rank: torch.ones(1, device="cuda"), "gpu")] * 2 + [(lambda rank: 1, "anywhere")]:
        assert run(function, 1, lessons=lessons).ranks[0].usage == Usage(inputs)
