"""The vectorised path against the plain one, which is the definition."""

from random import Random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dpverify import exec as executor
from dpverify import model
from dpverify.ir.build import Builder, word
from dpverify.ir.evaluate import evaluate
from dpverify.ir.program import (
    Abort,
    Address,
    Arithmetic,
    Call,
    Copy,
    If,
    Leave,
    Loop,
    Position,
    Program,
    Region,
    Store,
)
from dpverify.ir.terms import Sort, app, eq, ite, lift, var
from dpverify.ir.unroll import ProgramFault
from dpverify.ir.vector import plan, sweeps
from dpverify.ir.vector.terms import evaluate_array
from dpverify.listings.language.source import load

WORDS = 400
REGIONS = {name: Region(name, lift(WORDS), lift(copies)) for name, copies in (("a", 1), ("b", 1), ("c[]", 6))}
AWKWARD = np.array([0.0, -0.0, np.inf, -np.inf, np.nan, 5e-324, 1.7e308, 1.0])
n, d = var("n"), var("d")


def filled(program, values):
    random, memory = np.random.default_rng(0), executor.allocate(program, values)
    for words in memory.values():
        floats = words.view(np.float64)
        floats[...] = np.where(
            random.random(words.shape) < 0.1, random.choice(AWKWARD, words.shape), random.standard_normal(words.shape)
        )
    return memory


def outcome(run, program, values, **options):
    def reverse(frame):
        frame[...] = frame[::-1]

    memory = filled(program, values)
    try:
        run(program, values, memory, dict.fromkeys(("f", "contribution", "update"), reverse), **options)
    except ProgramFault as fault:
        return memory, fault.args
    return memory, None


def disagreement(program, values, eager=True):
    plain, plain_fault = outcome(executor.run_plain, program, values)
    fast, fast_fault = outcome(executor.run, program, values, eager=eager)
    if plain_fault != fast_fault:
        return plain_fault, fast_fault
    return next((name for name in plain if not executor.same_words(plain[name], fast[name]).all()), None)


def random_term(random, names, depth=1):
    """Mostly affine, as real addresses are."""
    term = lift(random.randint(0, 9))
    for name in names:
        term += name * random.choice([0, 1, 1, 1, 2, 3, 7, 20, -1, n, d])
    kind = random.randrange(16) if depth else None
    divisor = random.choice([d, d, 2, 3, 5, -3, n, *names])
    match kind:
        case 0 | 1:
            return term // divisor + random_term(random, names[:1], 0)
        case 2 | 3:
            return term % divisor + random_term(random, names[:1], 0)
        case 4:
            return ite(random_condition(random, names, depth - 1), term, random_term(random, names, depth - 1))
        case 5:
            return term + random.choice([n, *names]) * random.choice([d, *names])
        case 6:
            return app("twice", Sort.INT, term)
    return term


def random_condition(random, names, depth=1):
    term = random_term(random, names, depth)
    match random.randrange(7):
        case 0 | 1:
            return eq(term % random.choice([d, 2, 4]), random.randint(0, 2))
        case 2:
            return eq(term, random.randint(0, 20))
        case 3:
            return random_condition(random, names, 0) & ~random_condition(random, names, 0)
        case 4:
            return random_condition(random, names, 0) | random_condition(random, names, 0)
    return term < random.choice([n, 2 * n, 10, 30])


def random_block(random, names, depth):
    used = []

    def address():
        if used and random.random() < 0.25:
            return random.choice(used)
        region = random.choice(list(REGIONS))
        offset = 8 * (random_term(random, names) + random.choice([0, 20, 100]))
        if random.random() < 0.01:
            offset += 4 * random.choice([1, *names])
        used.append(Address(region, offset, lift(random.choice([0, 5, *names[:1]]) if region == "c[]" else 0)))
        return used[-1]

    def statement():
        at, kind = Position("random", random.randrange(10**6), 1), random.randrange(100)
        if depth and (kind < 25 or not names):
            name = random.choice([n, *names]) if kind == 0 else var(f"i{len(names)}")
            count = random.choice([n, n, d, 1, 2, 6, 13, *names[-1:]])
            return Loop(name, lift(count), random_block(random, [*names, name], depth - 1), at)
        if depth and kind < 50:
            sides = random_block(random, names, depth - 1), random_block(random, names, 0) if kind % 2 else ()
            return If(random_condition(random, names), *sides, at)
        if kind in (50, 51, 52):
            rare = Abort("reached", at), Leave(random.choice([n, *names]), at), Call("f", "b", at)
            return If(random_condition(random, names), (rare[kind - 50],), (), at)
        match kind % 4:
            case 0:
                return Store(address(), random_term(random, names) * random.choice([0, 1, -1, 2**61]), at)
            case 1:
                return Arithmetic(random.choice(["add", "divide"]), address(), address(), address(), at)
        size = random.choice([8] * 30 + [0, 16, 16, 24, 24, 240, 12, -8, 8 * d, *[8 * name for name in names]])
        return Copy(address(), address(), lift(size), at)

    return tuple(statement() for _ in range(random.choice([1, 1, 2, 3])))


@st.composite
def cases(draw):
    random = draw(st.randoms(use_true_random=True))
    values = {"n": draw(st.integers(0, 14)), "d": draw(st.integers(0, 5)), "twice": lambda x: 2 * x}
    return Program(random_block(random, [], 3), REGIONS), values


@pytest.fixture
def tiny_blocks(monkeypatch):
    monkeypatch.setattr(sweeps, "BLOCK", 4)
    monkeypatch.setattr(sweeps, "_LEAST_SLICE", 1)


@pytest.mark.slow
@settings(max_examples=600)
@given(case=cases(), eager=st.sampled_from([True, True, False]))
@pytest.mark.slow
def test_paths_agree_on_random_programs(case, eager):
    assert disagreement(*case, eager) is None


@pytest.mark.slow
@settings(max_examples=300)
@given(case=cases())
@pytest.mark.slow
def test_paths_agree_when_sweeps_are_cut_into_blocks(tiny_blocks, case):
    assert disagreement(*case) is None


@pytest.mark.parametrize(
    ("module", "name", "bug"),
    [
        (plan, "_clash", lambda a, b: False),
        (plan, "_repeats", lambda place, box: False),
        (sweeps, "_lanes", lambda views: [tuple(view[:-1] for view in views)]),
    ],
    ids=["clashes ignored", "repeats ignored", "a lane dropped"],
)
def test_random_programs_catch_a_planted_bug(monkeypatch, tiny_blocks, module, name, bug):
    monkeypatch.setattr(module, name, bug)
    values = {"n": 9, "d": 3, "twice": lambda x: 2 * x}
    assert any(disagreement(Program(random_block(Random(seed), [], 3), REGIONS), values) for seed in range(2000))


def sizes(k, owners, role, g, p):
    return model.environment(
        {"k": k, "owners": owners, "role": role, "q": 2, "shared": 1, "s": 2, "samples": 2, "g": g, "p": p}
    )


@pytest.mark.parametrize(("g", "p"), model.MODES)
@pytest.mark.parametrize("name", model.ROUTINES)
def test_paths_agree_on_the_routines(tiny_blocks, name, g, p):
    for shape in ((1, 1, 0), (2, 5, 3), (12, 4, 0), (61, 13, 12), (103, 7, 2)):
        assert disagreement(model.program(name), sizes(*shape, g, p)) is None


@pytest.fixture
def issued(monkeypatch):
    """The commands that were performed one by one."""
    commands, perform = [], executor.perform
    monkeypatch.setattr(executor, "perform", lambda *args: (commands.append(args[0]), perform(*args)))
    return commands


@pytest.mark.parametrize("listed", [False, True])
@pytest.mark.parametrize(("g", "p"), model.MODES)
def test_the_routines_are_vectorised(request, issued, listed, g, p):
    source = load([str(request.getfixturevalue("shared") / "listings")] if listed else [])
    for owners, role in ((1, 0), (7, 3), (8, 7), (500, 250)):
        values = sizes(20_003, owners, role, g, p)
        for name in model.ROUTINES:
            issued.clear()
            assert outcome(executor.run, source.program_at(name, values), values)[1] is None
            assert len(issued) < 10, (name, owners)


def test_a_late_fault_is_reached_by_halving(issued):
    out = Builder()
    with out.each("c", n + 1) as c:
        out.store(word("a", c), c)
    memory, fault = outcome(executor.run, Program(out.block, {"a": Region("a", n)}), {"n": 100_000})
    assert fault[0] == "writes a[100000], but a has 100000 words"
    assert (memory["a"][0] == np.arange(100_000)).all()
    assert len(issued) < 200


def test_a_count_beyond_64_bits_gives_the_same_fault():
    out = Builder()
    with out.each("c", 2**70) as c:
        out.store(word("a"), c)
        out.copy(word("b", c), word("a"))
    assert disagreement(Program(out.block, REGIONS), {}) is None


@pytest.mark.parametrize("shift", [-3, 0, 1, 3, 50])
def test_an_overlapping_copy_goes_lowest_word_first(shift):
    out = Builder()
    out.copy(word("a", 10 + shift), word("a", 10), 20)
    assert disagreement(Program(out.block, REGIONS), {}) is None


@settings(max_examples=300)
@given(random=st.randoms(use_true_random=True), scale=st.sampled_from([1, 2**31, 2**59]), divisor=st.integers(-2, 3))
def test_array_evaluation_is_evaluation_at_each_point(random, scale, divisor):
    names = [var("x"), var("y")]
    term = random.choice([random_term, random_condition])(random, names, 2)
    xs, ys = np.arange(-3, 4) * scale, np.arange(-2, 3) * random.choice([1, scale])
    values = {"n": random.choice([5, 2**70]), "d": divisor, "twice": lambda x: x // 2}
    found = np.broadcast_to(evaluate_array(term, {**values, "x": xs[:, None], "y": ys}), (7, 5))
    assert found.tolist() == [[evaluate(term, {**values, "x": x, "y": y}) for y in ys.tolist()] for x in xs.tolist()]
