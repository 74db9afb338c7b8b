"""The theorem follows from the contracts, and from nothing less."""

import pytest

import dpverify as dv
from dpverify import model, smt
from dpverify.base.ranges import EVERY
from dpverify.ir.claims import PLUS_ZERO, CallCount, Holds
from dpverify.properties import CONTRACTS
from dpverify.solver.decide import QUICK, decide
from dpverify.solver.engine import Problem, Proved, Stage, solve

ALL_SIZES = smt.Scope(EVERY, EVERY)
STEP = "step/equals-replicated"
# What the result can do without: safety and the ownership map are premises of the other contracts' proofs.
NOT_IN_THE_RESULT = ("/in-bounds", "ownership/", "/padding-zero", "/retired", "dpoMeans/")


def follows(contracts, schedules=model.SCHEDULES):
    return isinstance(
        solve(Problem(smt.step_goals(contracts, schedules)[0], ALL_SIZES.condition), [Stage(QUICK)]), Proved
    )


def with_claims(name, change):
    return [p._replace(claims=tuple(map(change, p.claims))) if p.full_name == name else p for p in CONTRACTS]


def test_it_follows_from_the_contracts():
    assert follows(CONTRACTS)


@pytest.mark.parametrize(
    "name", [p.full_name for p in CONTRACTS if not any(s in p.full_name for s in NOT_IN_THE_RESULT)]
)
def test_it_does_not_follow_with_one_left_out(name):
    assert not follows([p for p in CONTRACTS if p.full_name != name])


@pytest.mark.parametrize("name", ["dpoProject/numerators", "dpoUpdate/results-kept", "dpoOffer/values"])
def test_it_does_not_follow_from_a_contract_that_holds_only_at_small_sizes(name):
    assert not follows(with_claims(name, lambda claim: claim._replace(where=claim.where & (model.k < 1000))))


def test_it_does_not_follow_from_a_wrong_contract():
    assert not follows(with_claims("dpoProject/mass", lambda claim: claim._replace(value=PLUS_ZERO)))


def test_it_does_not_follow_if_the_update_may_not_run():
    change = lambda claim: CallCount("update", model.p) if not isinstance(claim, Holds) else claim  # noqa: E731
    assert not follows(with_claims("dpoUpdate/frame-holds-inputs", change))


@pytest.mark.parametrize(
    ("p", "place"), [(p, n) for p, order in model.SCHEDULES.items() for n in range(len(order) - 1)]
)
def test_it_does_not_follow_with_two_stages_exchanged(p, place):
    order = list(model.SCHEDULES[p])
    order[place], order[place + 1] = order[place + 1], order[place]
    assert not follows(CONTRACTS, {**model.SCHEDULES, p: order})


def test_contradictory_contracts_are_noticed():
    _, supposed = smt.step_goals(CONTRACTS)
    assert [decide(smt.at_least_sizes(facts, ALL_SIZES)).status for facts in supposed] == ["sat"] * len(model.MODES)
    assert decide(smt.at_least_sizes(supposed[0] & (model.k < 1), ALL_SIZES)).status == "unsat"


def test_a_wrong_routine_refutes_it_with_a_run_of_the_whole_step(listing):
    path = listing("(word mine (dpoPerOwner k owners))", "(word mine (naturalDivideUnchecked k owners))")
    (result,) = dv.check(path, only=STEP).results
    example = result.counterexample
    assert (example.values["owners"], example.values["k"], example.data["cause"]) == (2, 1, "dpoMeans/total-mass")


def test_it_is_not_proved_while_a_contract_is_refuted_even_if_the_result_is_right(listing):
    (result,) = dv.check(listing("(fill theirs per", "(fill theirs 0"), only=STEP).results
    assert (result.verdict, result.reason) == ("undecided", "rests on dpoProject/padding-zero, which is refuted")


def test_it_reaches_no_further_than_the_contracts(listing):
    path = listing("(word all k)", "(word all (naturalMultiply k (naturalLess k 100)))")
    (result,) = dv.check(path, only=STEP, k="1..64").results
    assert (result.verdict, result.scope["k"]) == ("proved", "1..64")
    assert any("total mass is positive" in sentence for sentence in result.preconditions)
