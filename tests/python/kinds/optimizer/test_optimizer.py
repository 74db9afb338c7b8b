import runpy
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dpverify as dv
from dpverify.layouts.kinds.optimizer.proof import attempt
from dpverify.loading.core.attempt import Proof, Undecided
from dpverify.loading.core.registry import declared_on

FILE = str(Path(__file__).parent / "cases.py")
CASES = runpy.run_path(FILE, run_name="optimizer_cases")


def named(prefix):
    return [name for name in CASES if name.startswith(prefix)]


def traced(function):
    return attempt(declared_on(function)[0], {"k": "1..", "owners": "1.."})


@pytest.fixture(scope="module")
def checked(check):
    return {result.subject: result for result in check(FILE, hunt=True, only=["right_*", "wrong_*"]).results}


@pytest.mark.parametrize("name", named("right_"))
def test_everyday_optimizers_are_proved(checked, name):
    result = checked[name]
    assert (result.verdict, result.method) == ("proved", "symbolic"), result.reason or result.counterexample
    assert result.scope == {"k": "1..", "owners": "1.."}


@pytest.mark.parametrize("name", named("wrong_"))
def test_wrong_optimizers_are_refuted(checked, name):
    assert checked[name].verdict == "refuted", checked[name].reason


@pytest.mark.parametrize("name", sorted(set(named("wrong_")) - {"wrong_shape"}))
def test_the_call_fails_when_pasted(checked, name):
    with pytest.raises((AssertionError, AttributeError)), np.errstate(all="ignore"):
        exec(checked[name].counterexample.call, dict(CASES))


def test_the_sizes_are_the_smallest_or_said_not_to_be(checked):
    clipped, long = checked["wrong_norm_clipping"].counterexample, checked["wrong_when_long"].counterexample
    assert (clipped.values, clipped.smallest) == ({"k": 2, "owners": 2}, True)
    assert (long.values, long.smallest) == ({"k": 700, "owners": 2}, False)
    assert "state of shape (1,), not (1, 1)" in checked["wrong_shape"].counterexample.message


@pytest.mark.parametrize("name", named("wrong_") + named("hidden_"))
def test_tracing_alone_proves_no_fault(name):
    outcome = traced(CASES[name])
    assert isinstance(outcome, Undecided)
    assert outcome.file == FILE


def test_undecided_names_the_construct_and_its_line():
    outcome = traced(CASES["hidden_second_branch"])
    assert outcome.reason == "sum reads across coordinates"
    assert "params.sum()" in Path(FILE).read_text().splitlines()[outcome.line - 1]


def test_what_a_first_call_leaves_behind_is_no_constant(write, check):
    file = write("""
        KEPT = {}

        def scaled(params, state, shared, means, rate):
            if "scale" not in KEPT:
                KEPT["scale"] = float(abs(means).max())
            return params - means / KEPT["scale"], state, shared

        dv.optimizer(scaled), dv.optimizer(scaled)
    """)
    assert [result.verdict for result in check(file, jobs=1).results] == ["undecided"] * 2


LEAVES = ["params", "means", "state", "state[0]", "state.T", "shared", "shared[1]", "rate", "2.0", "len(params)"]
UNARY = [
    *("np.abs({})", "np.sum({})", "np.sum({}, axis=0)", "np.max({}, axis=-1)", "np.transpose({})", "np.copy({})"),
    *("({})[0]", "({})[:1]", "({})[::-1]", "({})[None]", "({})[..., None]", "({})[:, 0]", "({})[..., -1]"),
    *("np.reshape({}, -1)", "np.reshape({}, (2, -1))", "np.concatenate({})", "np.vstack({})", "np.ones_like({})"),
    *("np.zeros(np.shape({}))", "np.broadcast_to({}, params.shape)", "np.linalg.norm({}, axis=0)", "max({})"),
]
BINARY = [
    *("({} + {})", "({} * {})", "np.maximum({}, {})", "np.stack([{}, {}])", "np.append({}, {})", "max({}, {})"),
    *("np.where({} > 1, {}, 0.5)", "({} if {} > 1 else means)", "({})[{} > 1]"),
]
EXPRESSIONS = st.recursive(
    st.sampled_from(LEAVES),
    lambda inner: (
        st.builds(str.format, st.sampled_from(UNARY), inner)
        | st.builds(str.format, st.sampled_from(BINARY), inner, inner)
    ),
    max_leaves=4,
)


@pytest.mark.filterwarnings("ignore::SyntaxWarning")
@given(EXPRESSIONS, st.integers(0, 2))
def test_whatever_is_proved_holds_when_run(expression, target):
    results = ["params", "state", "shared"]
    results[target] += f" + {expression}"
    function = eval(f"lambda params, state, shared, means, rate: ({', '.join(results)})", {"np": np})
    if not isinstance(traced(dv.optimizer(state=2, shared=2)(function)), Proof):
        return
    random = np.random.default_rng(0)
    for k, owners in ((2, 2), (3, 2), (4, 2), (7, 3)):
        params, means, state, shared = (random.normal(1, 2, shape) for shape in (k, k, (2, k), 2))
        whole = function(params, state, shared, means, 0.5)
        for mine in (slice(owner, None, owners) for owner in range(owners)):
            part = function(params[mine], state[:, mine], shared, means[mine], 0.5)
            for found, expected in zip(part, (whole[0][mine], whole[1][:, mine], whole[2]), strict=True):
                np.testing.assert_array_equal(found, expected, strict=True)
