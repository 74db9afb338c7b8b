"""Verdicts on partitions, held against running every rank at every small size."""

import ast
import importlib.util
import inspect
import json
import random
from pathlib import Path

import pytest

from dpverify.base.ranges import EVERY, Range
from dpverify.layouts.kinds.partition.declaration import Partition
from dpverify.layouts.kinds.partition.proof import attempt
from dpverify.loading.core.attempt import NOTHING_ADMITTED, Candidate, Proof, Undecided
from dpverify.loading.core.registry import declared_in, declared_on
from tests.python.interpreter import right_layouts
from tests.python.interpreter.oracle import broken, define, first_failures

ROOT = Path(__file__).parents[3]
RIGHT = declared_in(right_layouts)
KS, OWNERS = range(1, 14), range(1, 6)


def verdicts(declaration, k=EVERY, owners=EVERY):
    return {name: attempt(declaration, name, k, owners) for name in declaration.properties}


def declare(body, options="", extras=""):
    lines = "".join(f"  {line}\n" for line in body.split("|"))
    return declared_on(define(f"@dv.partition({options})\ndef f(k, owners, rank{extras}):\n{lines}"))[0]


def load(path):
    spec = importlib.util.spec_from_file_location(path.stem, path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return {made.name: made for made in declared_in(module) if isinstance(made, Partition)}


def assert_proved_for_all(declaration):
    for name, outcome in verdicts(declaration).items():
        assert isinstance(outcome, Proof), (name, outcome)
        assert outcome.method == "symbolic"
        assert all(2**50 in Range.parse(outcome.scope[size], size) for size in ("k", "owners"))


@pytest.mark.parametrize("declaration", RIGHT, ids=lambda made: made.name)
def test_a_right_layout_is_proved_for_all_sizes(declaration):
    assert first_failures(declaration, KS, OWNERS) == {}
    assert_proved_for_all(declaration)


WRONG = {
    "stops_early": ("return range(rank, k - 1, owners)", "", {"covered": (1, 1)}),
    "runs_past_k": ("return range(rank, k + 1, owners)", "", {"in-bounds": (1, 1)}),
    "stride_too_long": ("return range(rank, k, owners + 1)", "", {"covered": (2, 1)}),
    "remainder_dropped": ("return range(rank * (k // owners), (rank + 1) * (k // owners))", "", {"covered": (1, 2)}),
    "last_block_unclipped": ("s = -(-k // owners)|return range(rank * s, rank * s + s)", "", {"in-bounds": (1, 2)}),
    "remainder_not_shifted": ("s, r = divmod(k, owners)|return range(rank * s, rank * s + s + (rank < r))", "", None),
    "overlapping_residues": ("return [c for c in range(k) if c % owners <= rank]", "", {"exclusive": (1, 2)}),
    "slice_from_minus_zero": (
        "return list(range(k))[-(k // owners) :] if rank else range(k - k // owners * (owners - 1))",
        "",
        None,
    ),
    "rounded_block_size": (
        "s = round(k / owners)|return range(min(k, rank * s), min(k, rank * s + s))",
        "",
        {"covered": (1, 2)},
    ),
    "shared_bucket": (
        "b = [[]] * owners|for c in range(k):|  b[c % owners].append(c)|return b[rank]",
        "",
        {"exclusive": (1, 2)},
    ),
    "unequal_lengths": ("return range(rank, k, owners)", "equal_lengths=True", {"equal-lengths": (1, 2)}),
    "empty_shard": ("return range(rank, k, owners)", "non_empty=True", {"non-empty": (1, 2)}),
    "unbalanced": ("return range(k if rank == 0 else 0)", "balanced=True", {"balanced": (2, 2)}),
    "gather_in_wrong_order": (
        "return range(rank, k, owners)",
        "gather=lambda s, k: sum(s, [])",
        {"round-trip": (3, 2)},
    ),
    "gather_raises": (
        "return range(rank, k, owners)",
        "gather=lambda s, k: [s[c][0] for c in range(k)]",
        {"round-trip": (2, 1)},
    ),
    "must_cover_more": ("return range(rank, k, owners)", "must_cover=lambda k: range(k + 1)", {"covered": (1, 1)}),
    "remainder_too_large": ("return range(rank, k - owners, owners)", "allow_remainder=True", {"covered": (1, 1)}),
    "rare_assert": ("assert k % 4097|return range(rank, k, owners)", "", {"no-error": (4097, 1)}),
    "rank_wraps": ("return range(rank % 1024, k, owners)", "", {"exclusive": (1, 1025), "covered": (1025, 1025)}),
    "k_wraps": ("return range(rank, k & 0xFFFFFFFF, owners)", "", {"covered": (2**32, 1)}),
}


@pytest.mark.parametrize(("body", "options", "expected"), WRONG.values(), ids=WRONG)
def test_a_wrong_layout_is_refuted_at_its_least_size(body, options, expected):
    declaration = declare(body, options)
    small = {name: (at["k"], at["owners"]) for name, at in first_failures(declaration, KS, OWNERS).items()}
    outcomes = verdicts(declaration)
    found = {name: (c.values["k"], c.values["owners"]) for name, c in outcomes.items() if isinstance(c, Candidate)}
    assert found
    assert found == (expected or small)
    assert small.items() <= found.items()


def test_a_fault_outside_the_range_leaves_it_proved():
    declaration = declare("return range(rank, min(k, 100), owners)")
    assert isinstance(attempt(declaration, "covered", Range.between(0, 100), EVERY), Proof)
    found = attempt(declaration, "covered", Range.parse("5,200..", "k"), Range.between(3))
    assert found.values == {"k": 200, "owners": 3}


def test_floats_end_an_open_range_and_leave_a_longer_closed_one_undecided():
    declaration = declare("s = math.ceil(k / owners)|return range(min(k, rank * s), min(k, rank * s + s))")
    exact = f"1..{2**53 - 1}"
    assert attempt(declaration, "covered", EVERY, EVERY).scope == {"k": exact, "owners": exact}
    for k in (Range.between(1, 2**60), Range.between(2**60)):
        assert isinstance(attempt(declaration, "covered", k, Range.between(1, 2)), Undecided)


def test_len_of_a_range_ends_the_scope_where_it_overflows():
    declaration = declare("return range(rank, len(range(k)), owners)")
    assert attempt(declaration, "no-error", EVERY, EVERY).scope == {"k": f"1..{2**63 - 1}", "owners": "1.."}


@pytest.mark.parametrize("owners", [EVERY, Range.between(1, 3)])
def test_a_precondition_that_no_size_meets_proves_nothing(owners):
    declaration = declare("return [k]", "requires=lambda k, owners: k % owners >= owners")
    assert all(isinstance(outcome, Undecided) for outcome in verdicts(declaration, owners=owners).values())
    assert isinstance(attempt(declaration, NOTHING_ADMITTED, EVERY, owners), Proof)


def test_the_least_admitted_size_is_found():
    declaration = declare("return []", "requires=lambda k, owners: k > 5000 * owners > 5000")
    assert attempt(declaration, NOTHING_ADMITTED, EVERY, EVERY).values == {"k": 10001, "owners": 2}


def test_a_loop_with_no_closed_form_is_proved_for_each_number_of_owners():
    body = "a = b = 0|for r in range(rank + 1):|  a, b = b, b + (k - b) // (owners - r)|return range(a, b)"
    declaration = declare(body)
    proof = attempt(declaration, "covered", EVERY, Range.between(1, 4))
    assert (proof.method, proof.scope) == ("per-owners", {"k": "1..", "owners": "1..4"})
    unfinished = attempt(declaration, "covered", EVERY, EVERY)
    assert isinstance(unfinished, Undecided)
    assert unfinished.scope["owners"] == "1..4"


def mutants(function):
    """The function's source, once for each small edit of its body."""
    tree = ast.parse(inspect.getsource(function))
    swaps = {ast.Add: ast.Sub, ast.Sub: ast.Add, ast.Mult: ast.Add, ast.FloorDiv: ast.Mod, ast.Mod: ast.FloorDiv}
    swaps |= {ast.Lt: ast.LtE, ast.LtE: ast.Lt, ast.Gt: ast.GtE, ast.GtE: ast.Gt, ast.Eq: ast.NotEq, ast.NotEq: ast.Eq}
    names = {"k": "owners", "owners": "(owners + 1)", "rank": "(rank - 1)", "min": "max", "max": "min", "size": "k"}
    for node in [part for statement in tree.body[0].body for part in ast.walk(statement)]:
        match node:
            case ast.BinOp(op=op) | ast.AugAssign(op=op) if type(op) in swaps:
                field, new = "op", swaps[type(op)]()
            case ast.Compare(ops=[op]) if type(op) in swaps:
                field, new = "ops", [swaps[type(op)]()]
            case ast.Constant(int(number)):
                field, new = "value", number + 1
            case ast.Name(name, ast.Load()) if name in names:
                field, new = "id", names[name]
            case _:
                continue
        old = getattr(node, field)
        setattr(node, field, new)
        yield ast.unparse(tree)
        setattr(node, field, old)


def disagreements(source, name):
    """The verdicts on this source that running it contradicts, and how many verdicts there were."""
    declaration = declared_on(define(f"from tests.python.interpreter.right_layouts import *\n{source}", name))[0]
    failures = first_failures(declaration, KS, OWNERS)
    wrong, decided = [], 0
    for prop, outcome in verdicts(declaration).items():
        decided += not isinstance(outcome, Undecided)
        if isinstance(outcome, Proof) and prop in failures:
            wrong.append((prop, outcome, failures[prop]))
        elif isinstance(outcome, Candidate) and max(outcome.values.values()) < 2000:
            order = [[sizes[n] for n in ("owners", "k")] for sizes in (outcome.values, failures.get(prop)) if sizes]
            if prop not in broken(declaration, outcome.values) or (outcome.smallest and order != sorted(order)):
                wrong.append((prop, outcome, failures.get(prop)))
    return wrong, decided


MUTATED = [made for made in RIGHT if "while" not in inspect.getsource(made.function) and not made.over][:60:5]


@pytest.mark.parametrize("made", MUTATED, ids=lambda made: made.name)
def test_verdicts_on_a_mutant_agree_with_running_it(made):
    source = random.Random(0).choice(list(mutants(made.function)))
    wrong, decided = disagreements(source, made.name)
    assert wrong == [], source
    assert decided, source


def test_the_users_layouts_are_proved(shared):
    layouts = load(shared / "python-cases" / "layouts.py")
    assert layouts
    for declaration in layouts.values():
        assert_proved_for_all(declaration)


@pytest.mark.slow
def test_reported_faults_are_found_and_their_fixes_proved(shared):
    folder = shared / "python-cases" / "reported"
    cases = {n: c for n, c in json.loads((folder / "expected.json").read_text()).items() if c["kind"] == "partition"}
    assert cases
    for name, case in cases.items():
        declared = load(folder / f"{name}.py")
        assert_proved_for_all(declared["mended"])
        found = {p: c.values for p, c in verdicts(declared["faulty"]).items() if isinstance(c, Candidate)}
        assert {p: {"k": at["k"], "owners": at["owners"]} for p, at in found.items()} == case["smallest"]


@pytest.mark.slow
def test_rare_faults_are_found_but_for_the_one_in_floats(shared):
    for name, declaration in load(shared / "python-cases" / "rare.py").items():
        kinds = {type(outcome) for outcome in verdicts(declaration).values()}
        assert kinds == {Undecided} if "float" in name else Candidate in kinds


@pytest.mark.slow
def test_torch_is_proved_unchanged():
    pytest.importorskip("torch")
    right = load(ROOT / "examples" / "pytorch.py")
    for declaration in right.values():
        assert_proved_for_all(declaration)
    assert "torch.sym_min" in attempt(right["dtensor_shard"], "covered", EVERY, EVERY).assumptions
    repeating = declare(
        "from torch.utils.data import DistributedSampler|"
        "return list(iter(DistributedSampler(list(range(k)), num_replicas=owners, rank=rank, shuffle=False)))"
    )
    assert attempt(repeating, "exclusive", EVERY, EVERY).values == {"k": 1, "owners": 2}


def test_the_manuals_example_is_proved():
    page = (ROOT / "docs" / "python-subset.md").read_text()
    example = page.split("```python\n")[1].split("```")[0]
    assert_proved_for_all(declared_on(define(example, "running_offset"))[0])
