"""The obligation engine, the recorder, and the door for ready-made scripts."""

from fractions import Fraction

import pytest

from dpverify.base.ranges import Range
from dpverify.ir.terms import TRUE, below, eq, var
from dpverify.solver import recheck
from dpverify.solver.decide import QUICK, impossible
from dpverify.solver.engine import Goal, Obligation, Problem, Proved, Refuted, Stage, Unproved, prove, solve
from dpverify.solver.record import recording
from dpverify.solver.scripts import decide_script
from dpverify.solver.shrink import least

x, y = var("x"), var("y")
NEVER = (y > 0) & (x % y >= y)


def test_a_proof_comes_with_its_query():
    (query,) = prove("a remainder is below its divisor", NEVER).queries
    assert query.says == "a remainder is below its divisor"
    assert recheck.answers([query.script], use_cvc5=False) == ["unsat"]


def test_a_false_obligation_gives_its_least_model():
    assert prove("", (y > 2) & (x > y) & eq(x % y, 2), [(y, 0), (x, 0)]) == Refuted({"y": 3, "x": 5}, smallest=True)


def test_a_goal_needs_every_obligation_of_one_proof():
    true, false = Obligation("true", NEVER), Obligation("false", x > 0)
    assert isinstance(solve(Problem([Goal(lambda _: [[true, false], [false]])])), Refuted)
    assert [query.says for query in solve(Problem([Goal(lambda _: [[false, true], [true]])])).queries] == ["true"]


def test_a_goal_with_no_proof_is_not_proved():
    assert isinstance(solve(Problem([Goal(lambda _: [])]), [Stage(QUICK)]), Unproved)


def test_a_model_that_is_not_confirmed_is_no_refutation():
    assert isinstance(solve(Problem([Goal.of("", TRUE)], confirm=lambda _: None)), Unproved)


def test_a_failure_after_a_false_alarm_is_not_called_the_smallest():
    problem = Problem(
        [Goal.of("", x > 0)],
        order=[(x, 0)],
        confirm=lambda model: model["x"] if model["x"] > 2 else None,
        nearby=lambda model: ((), eq(x, model["x"])),
    )
    assert solve(problem, [Stage(QUICK, search=least, models=3)]) == Refuted(3, smallest=False)


@pytest.mark.parametrize(("target", "outcome"), [(7919, Proved), (7917, Unproved)], ids=["prime", "multiple-of-7"])
def test_a_split_tries_every_value(target, outcome):
    problem = Problem([Goal.of("no factor", eq(x * y, target))], below(y - 4, 4))
    found = solve(problem, [Stage(QUICK, split=[(y, Range.between(4, 7))])])
    assert isinstance(found, outcome)
    assert [query.case for query in found.queries] == ["", "y=4", "y=5", "y=6", "y=7"] * (outcome is Proved)


def test_a_split_that_leaves_out_a_value_proves_nothing():
    problem = Problem([Goal.of("no factor", eq(x * y, 7917))], below(y - 4, 4))
    assert isinstance(solve(problem, [Stage(QUICK, split=[(y, Range.between(4, 6))])]), Unproved)


def test_a_recording_has_each_unsat_even_if_it_was_remembered():
    assert impossible(NEVER)
    with recording() as outer:
        assert not impossible(x > 0)
        with recording() as inner:
            assert impossible(NEVER, says="again")
    assert [query.says for query in outer] == [query.says for query in inner] == ["again"]


def test_a_script_gives_exact_values():
    script = "(declare-const a Real)(declare-const n Int)(declare-fun f (Real) Bool)"
    script += "(assert (and (= (* 3 a) (- 1)) (= n (- 4)) (f a)))"
    assert decide_script(script, ["a", "n", "(f a)"]) == ("sat", {"a": Fraction(-1, 3), "n": -4, "(f a)": True}, True)


def test_an_irrational_value_is_close_and_marked():
    script = "(declare-const a Real)(declare-const b Real)(assert (and (= (* a a) 2) (< a 0) (= (* 3 b) 1)))"
    answer = decide_script(script, ["a", "b"])
    assert not answer.exact and answer.values["b"] == Fraction(1, 3)
    assert answer.values["a"] < 0 and abs(answer.values["a"] ** 2 - 2) < Fraction(1, 10**30)


def test_an_unsat_script_is_recorded():
    script = "(declare-const a Real)(assert (< (* a a) 0))\n"
    with recording() as queries:
        assert decide_script(script, says="squares").status == "unsat"
    assert [query[:2] for query in queries] == [("squares", script)]


def test_a_script_that_z3_cannot_read_is_an_error():
    with pytest.raises(RuntimeError, match="refused"):
        decide_script("(assert nonsense)(assert false)")
