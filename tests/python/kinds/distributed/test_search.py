"""Real runs find faults, and nothing that is only rounding."""

import math
import os
import time

import pytest

pytest.importorskip("torch")

import torch
import torch.distributed as dist
import torch.nn.functional as F

import dpverify as dv
from dpverify.base.ranges import Range
from dpverify.loading.core.registry import declared_on
from dpverify.loading.decide.checker import Checker
from dpverify.loading.watch.imports import ImportReads
from dpverify.parallel.capture.ranks.observer import Observer
from dpverify.parallel.runs import samples
from dpverify.parallel.runs.concrete import ConcreteRuns, show_both
from dpverify.parallel.runs.difference import Difference
from dpverify.parallel.witness.confirm import Explanation, confirm
from dpverify.parallel.witness.counterexample import counterexample, replay
from dpverify.parallel.witness.search import Search

ROWS = {"x": dv.reals("owners", "k")}
SIZES = {"owners": 2, "k": 2}
EQUAL = "equals-reference"


def total(x):
    return x.sum(0)


def summed(x):
    dist.all_reduce(x)
    return x


class Imported(Checker):
    """Nothing watched this module's import, so its tables of lambdas would be taken to have made collectives."""

    def import_reads(self):
        return ImportReads()


def runs_of(function, reference=total, inputs=ROWS, **keywords):
    dv.distributed(reference, inputs=inputs, **keywords)(function)
    return ConcreteRuns(Imported(declared_on(function)[0], "f"))


def faults(function, *args, **keywords):
    runs = runs_of(function, *args, **keywords)
    findings = Search(runs).at(SIZES, runs.declaration.properties)
    assert findings.claimed and not findings.stopped
    return {prop: found.fault.message for prop, found in findings.faults.items()}


COUNTED = {**ROWS, "n": dv.integers("owners", low=0)}
FAULTY = {
    "value": (lambda x, rank: summed(x[rank]) / 2, "but the reference has"),
    "shape": (lambda x, rank: summed(x[rank])[None], "a tensor of shape (1, 2)"),
    "structure": (lambda x, rank: [summed(x[rank])], "a sequence of length 1"),
    "one_rank": (lambda x, rank: summed(x[rank]) + rank, "on rank 1"),
    "zeros": (lambda x, rank: summed(x[rank] * x[rank] / x[rank]), "is nan"),
    "large_values": (lambda x, rank: summed(x[rank].clamp(max=50)), "but the reference has"),
    "a_named_constant": (lambda x, rank: summed(x[rank] * (x[rank] != -7777)), "but the reference has"),
    "unwritten_but_not_nan": (lambda x, rank: summed(x[rank]) + (torch.empty(()) > 0), "but the reference has"),
    "slight": (lambda x, rank: summed(x[rank]) * 1.0001, "but the reference has"),
}


@pytest.mark.parametrize("name", FAULTY)
def test_a_wrong_result_is_found(name):
    function, words = FAULTY[name]
    assert words in faults(function)[EQUAL]


def test_an_integer_that_the_code_names_is_tried():
    def function(x, n, rank):
        return summed(x[rank]) + (n[0] == 4096)

    assert EQUAL in faults(function, total, COUNTED)


@pytest.mark.slow
@pytest.mark.lengthy
def test_nan_is_tried_only_where_it_is_declared():
    def check(finite):
        inputs = {"x": dv.reals("k", finite=finite)}
        return faults(lambda x: x - x, lambda x: torch.zeros_like(x), inputs)

    assert not check(finite=True) and EQUAL in check(finite=False)


def variance_by_squares(x, rank):
    shifted = x[rank] + 1000
    return summed(shifted**2) / len(x) - (summed(shifted) / len(x)) ** 2


ROUNDING = {
    "cancellation": (variance_by_squares, lambda x: x.var(0, correction=0)),
    "half_precision": (lambda x, rank: (summed((x[rank] / 3).bfloat16()) * 3).float(), total),
    "overflow": (lambda x: x.exp() / x.exp().sum(), lambda x: x.flatten().softmax(0).view_as(x)),
    "a_comparison": (lambda x: (x / 3 + x / 7 > x * 10 / 21).float(), lambda x: x * 0),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", ROUNDING)
def test_rounding_refutes_nothing(name):
    assert not faults(*ROUNDING[name])


def attention_gradients(x, w, parts, factor=1.0):
    """Each projection is summed in so many parts, as row-parallel layers do."""

    def project(x, w):
        return sum(a @ b for a, b in zip(x.chunk(parts, -1), w.chunk(parts), strict=True))

    q, k, v = (project(x, each).view(1, 4, 2, 4).transpose(1, 2) for each in w.requires_grad_()[:3])
    y = F.scaled_dot_product_attention(q, k, v, is_causal=True).transpose(1, 2).reshape(4, 8)
    project(y, w[3]).square().mean().backward()
    return list(w.grad * factor)


@pytest.mark.slow
@pytest.mark.parametrize("seed", [71, 123, 227, 243])
@pytest.mark.parametrize("factor", [1.0, 1.0001])
def test_rounding_in_a_saturated_attention_refutes_nothing_and_hides_nothing(seed, factor):
    """On these inputs the fused backward pass leaves float64 with about as few digits as float32."""
    declared = {"x": dv.reals(4, 8), "w": dv.reals(4, 8, 8)}
    runs = runs_of(
        lambda x, w: attention_gradients(x, w, 2, factor), lambda x, w: attention_gradients(x, w, 1), declared
    )
    generator = torch.Generator().manual_seed(seed)
    inputs = {name: torch.randn(each.shape_at({}), generator=generator) * 30 / 3 for name, each in declared.items()}
    assert bool(confirm(runs, {"owners": 1}, inputs, EQUAL, shrink=False)) == (factor != 1)


def test_two_values_are_shown_with_the_digits_that_differ():
    assert show_both(Difference((), (), 260.61731, 260.61734)) == ("260.61731", "260.61734")


def test_exact_arithmetic_has_the_last_word():
    runs, inputs = runs_of(lambda x, rank: summed(x[rank]) * 1.000001), {"x": torch.full((2, 2), 0.75)}
    assert not confirm(runs, SIZES, inputs, EQUAL, lambda *_: Explanation(False))
    found = confirm(runs, SIZES, inputs, EQUAL, lambda *_: Explanation(True, "a", "b", (__file__, 7)))
    example = counterexample(runs, found, smallest=True)
    assert example.line == 7 and example.message.endswith("rank 0 has a, and the reference b")


@pytest.mark.slow
@pytest.mark.lengthy
def test_inputs_are_made_plain_and_replayed():
    runs = runs_of(lambda x, rank: x[rank])
    example = counterexample(runs, confirm(runs, SIZES, {"x": torch.rand(2, 2) + 1}, EQUAL), smallest=True)
    assert example.inputs == {"x": "[[1, 1], [1, 1]]"} and (example.found, example.expected) == ("1", "2")
    assert replay(runs, EQUAL, example).message == example.message
    assert replay(runs_of(lambda x, rank: summed(x[rank])), EQUAL, example) is None
    assert "raises" in replay(runs_of(lambda x: x[9]), EQUAL, example).message
    with pytest.raises(dv.InputError, match="no input 'x' of shape"):
        replay(runs_of(lambda x: x, inputs={"x": dv.reals(7)}), EQUAL, example)


def test_inputs_out_of_bounds_confirm_nothing():
    runs = runs_of(lambda x: x, inputs={"x": dv.reals("k", low=0)})
    assert not confirm(runs, SIZES, {"x": -torch.ones(2)}, EQUAL)


@pytest.mark.parametrize(
    "keywords",
    [{"reference": lambda x: x[9]}, {"requires": lambda x: x.sum() > 1e9}],
    ids=["raises", "requires"],
)
def test_nothing_is_claimed_where_the_reference_or_requires_refuses(keywords):
    run = runs_of(lambda x: 1 / 0, **keywords).run(SIZES, {"x": torch.ones(2, 2)})
    assert not (run.claimed or run.faults or run.stopped)


def test_without_a_reference_the_function_on_one_rank_is_it():
    assert EQUAL in faults(lambda x: summed(x), None, {"x": dv.reals("k")}, requires=lambda owners: owners > 1)


@pytest.mark.parametrize(
    ("function", "keywords", "words"),
    [
        (lambda x: "text", {}, "f returns a value of type str"),
        (lambda x: x, {"reference": lambda: object()}, "the reference of f returns"),
        (lambda x: x, {"requires": lambda x: x > 0}, r"use .all\(\)"),
        (lambda x: x, {"requires": lambda x: x[9]}, "requires of f raises IndexError"),
        (lambda x: x, {"requires": lambda k: 1 / 0}, "requires of f raises ZeroDivisionError"),
        (lambda x: x, {"inputs": {"x": dv.reals("k - 3")}}, "cannot be negative"),
        (lambda x: x, {"per_node": "k - 2"}, "per_node is 0"),
    ],
    ids=["result", "reference", "several_truths", "requires", "requires_of_sizes", "shape", "per_node"],
)
def test_a_wrong_declaration_is_an_input_error(function, keywords, words):
    runs = runs_of(function, **keywords)
    with pytest.raises(dv.InputError, match=words):
        Search(runs).at(*runs.admitted([SIZES]), [EQUAL])


def test_ranks_that_would_not_fit_are_not_forked():
    search = Search(runs_of(lambda x: x))
    for sizes in ({"owners": 10**6, "k": 1}, {"owners": 1, "k": 10**13}):
        assert "fit in memory" in search.at(sizes, [EQUAL]).stopped.text


@pytest.mark.slow
def test_a_hunt_bisects_to_where_a_count_wraps():
    runs = runs_of(lambda x: torch.tensor(3 * len(x)).to(torch.int8), lambda x: 3 * len(x), {"x": dv.reals("k")})
    space = {"owners": Range.between(1, 1), "k": Range.between(1)}
    assert Search(runs).hunt(space, [EQUAL], time.monotonic() + 600)[EQUAL].run.sizes == {"owners": 1, "k": 43}


@pytest.mark.parametrize(
    "each",
    [
        dv.reals("k", 3),
        dv.reals("k", low=0.1, high=0.2),
        dv.reals(3, low=1000, dtype="float16"),
        dv.reals(high=-5),
        dv.integers("k", 2, low=1, high="k"),
        dv.integers(4, high=-100, dtype="int8"),
        dv.integers(4, dtype="uint8"),
        dv.booleans(0, 2),
        dv.reals(3000, finite=False),
    ],
    ids=lambda each: f"{each.dtype}-{each.low}-{each.high}-{len(each.shape)}",
)
def test_every_style_keeps_within_the_bounds_and_can_be_stored(each):
    styles = samples.styles({"x": each}, [0.001, 70000])
    assert len(styles) > 12
    for style in styles:
        made = samples.make({"x": each}, SIZES, style)["x"]
        data = samples.stored(made)
        assert samples.within(each, SIZES, made) and len(data["values"]) < 300
        assert all(isinstance(value, str) or math.isfinite(value) for value in data["values"])
        torch.testing.assert_close(samples.restored(each, data), made, rtol=0, atol=0, equal_nan=True)


def reads(function, **keywords):
    runs = runs_of(function, lambda: 0, {}, **keywords)
    runs.prepare_to_prove()
    run = runs.run(SIZES, {}, lambda role: Observer())
    return [each.text for each in run.obstacles], runs.assumed(run.assumptions), run


def test_torchruns_variables_are_no_obstacle():
    assert reads(lambda rank: int(os.environ["RANK"]) - dist.get_rank())[:2] == ([], ())


def test_an_observer_hears_of_numbers_that_follow_from_the_rank():
    class Listening(Observer):
        heard = ()

        def revealed(self, how):
            self.heard += (how,)

        def record(self):
            return self.heard

    runs = runs_of(lambda: int(os.environ["WORLD_SIZE"]) + torch.cuda.device_count(), lambda: 0, {})
    runs.prepare_to_prove()
    heard = runs.run(SIZES, {}, lambda role: Listening()).outcome.ranks[1].record
    assert set(heard) == {"os.environ['WORLD_SIZE']", "torch.cuda.device_count()"}


def test_the_layout_of_nodes_is_assumed_unless_it_is_declared():
    assert reads(lambda: int(os.environ["LOCAL_RANK"]), per_node=1)[:2] == ([], ())


def test_the_clock_is_an_obstacle_even_in_a_rank_that_hangs():
    obstacles, _, run = reads(lambda rank: rank and time.time() and dist.barrier())
    assert run.outcome.mismatch and "reads the clock" in obstacles[0]


def test_a_tensor_from_before_the_fork_is_no_constant():
    left = torch.empty(2)
    for use in (lambda: left.sum(), lambda: left.tolist(), lambda: left):
        assert "before its rank began" in reads(use)[0][0]
    assert not reads(lambda: torch.ones(2))[0]


def test_files_may_carry_data_between_ranks(tmp_path):
    (old := tmp_path / "old").write_text("1")
    new = tmp_path / "new"

    def through_a_file(rank):
        rank or new.write_text("1")
        dist.barrier()
        return int(new.read_text())

    obstacles, _, run = reads(through_a_file)
    assert not obstacles and not run.stopped and not new.exists()
    assert "which the run did not make" in reads(lambda: old.open("a").close())[2].stopped.text
    obstacles, assumed, _ = reads(lambda: int(old.read_text()))
    assert not obstacles and "The file old is the same" in assumed[0]


def test_what_numpy_leaves_unwritten_is_no_constant():
    numpy = pytest.importorskip("numpy")
    assert "NumPy" in reads(lambda: len(numpy.empty(2)))[0][0]
    assert not reads(lambda: len(numpy.ones(2)))[0]


def test_variables_that_libraries_read_are_listed_together():
    (assumed,) = reads(lambda: torch.hub.get_dir() and 0)[1]
    assert "libraries read" in assumed and "TORCH_HOME, " in assumed


def test_another_launchers_variable_refutes_nothing():
    *_, run = reads(lambda: os.environ["SLURM_PROCID"])
    assert not run.faults and "SLURM_PROCID" in run.stopped.text
