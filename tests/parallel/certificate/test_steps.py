"""The checker and both solvers judge embeddings and tilings as going through all their points does."""

import random
from collections import Counter
from fractions import Fraction
from itertools import product

import pytest

from dpverify.parallel.certificate import embeddings, tilings
from dpverify.parallel.graph.evidence import Embedding, Tile
from dpverify.solver import recheck


def at(address, point):
    return address[0] + sum(stride * digit for stride, digit in zip(address[1], point, strict=True))


def embeds(step):
    for point in product(*map(range, step.sizes)):
        image = [at(each, point) for each in step.maps]
        inside = all(0 <= index < length for index, length in zip(image, step.axes, strict=True))
        if not inside or [at(each, point) for each in step.ours] != [at(each, image) for each in step.theirs]:
            return False
    return True


def cancels(tiling):
    total = Counter()
    for weight, offset, digits in tiling:
        for point in product(*(range(size) for size, _ in digits)):
            total[at((offset, [stride for _, stride in digits]), point)] += weight
    return not any(total.values())


def an_embedding(rng):
    """A right one, in which one number is then sometimes changed."""

    def address(digits):
        return [rng.randrange(3) for _ in range(1 + digits)]

    sizes = [rng.randint(1, 3) for _ in range(rng.randrange(4))]
    maps = [address(len(sizes)) for _ in range(rng.randrange(3))]
    axes = [at((each[0], each[1:]), [size - 1 for size in sizes]) + rng.randint(1, 2) for each in maps]
    theirs = [address(len(maps)) for _ in range(rng.randint(1, 2))]
    ours = [
        [at((row[0] * (n == 0), row[1:]), [each[n] for each in maps]) for n in range(1 + len(sizes))] for row in theirs
    ]
    if rng.random() < 0.7:
        row = rng.choice([row for row in (sizes, axes, *maps, *ours, *theirs) if row])
        n = rng.randrange(len(row))
        row[n] += 1 if row[n] < 2 else rng.choice((-1, 1))
    ours, theirs, maps = (tuple((row[0], tuple(row[1:])) for row in rows) for rows in (ours, theirs, maps))
    return Embedding(tuple(sizes), ours, tuple(axes), theirs, maps)


def a_tiling(rng):
    """A box, which may overlap itself, less its parts. One part is then sometimes changed."""
    box = tuple((rng.choice((2, 3, 4, 6)), rng.choice((1, 2, 4, 5))) for _ in range(rng.randint(1, 3)))
    parts = [Tile(Fraction(-1), 0, box)]
    for _ in range(rng.randint(1, 4)):
        weight, offset, digits = parts.pop(rng.randrange(len(parts)))
        (size, stride), *rest = rng.sample(digits, len(digits))
        cut, way = rng.randint(1, size), rng.randrange(3)
        if way == 0 and cut < size:
            parts.append(Tile(weight, offset, ((cut, stride), *rest)))
            parts.append(Tile(weight, offset + cut * stride, ((size - cut, stride), *rest)))
        elif way == 1 and size % 2 == 0:
            parts += [Tile(weight, offset + n * stride, ((size // 2, 2 * stride), *rest)) for n in range(2)]
        else:
            parts += [Tile(weight * share / 3, offset, digits) for share in (1, 2)]
    weight, offset, ((size, stride), *rest) = parts.pop()
    numbers = [weight, offset, size, stride]
    numbers[rng.randrange(4)] += rng.random() < 0.6
    return (Tile(Fraction(1), 0, box), *parts, Tile(*numbers[:2], (tuple(numbers[2:]), *rest)))


KINDS = pytest.mark.parametrize(
    ("checker", "make", "truth"),
    [(embeddings, an_embedding, embeds), (tilings, a_tiling, cancels)],
    ids=["embeddings", "tilings"],
)


def samples(make, truth, count):
    rng = random.Random(1)
    found = [(step, truth(step)) for step in (make(rng) for _ in range(count))]
    assert count / 5 < sum(right for _, right in found) < count * 4 / 5
    return found


@KINDS
def test_the_checker_agrees_with_every_point(checker, make, truth):
    for step, right in samples(make, truth, 1000):
        assert checker.holds(step) == right, step


@KINDS
@pytest.mark.parametrize("use_cvc5", [False, True], ids=["z3", "cvc5"])
def test_a_solver_agrees_with_every_point(checker, make, truth, use_cvc5):
    if use_cvc5:
        pytest.importorskip("cvc5")
    for step, right in samples(make, truth, 30):
        assert recheck.answers([checker.query(step).script], use_cvc5) == ["unsat" if right else "sat"], step


RIGHT = Embedding((2,), ((2, (1,)),), (4,), ((0, (1,)),), ((2, (1,)),))


@pytest.mark.parametrize(
    "change",
    [
        {"ours": ((-1, (1,)),), "maps": ((-1, (1,)),)},
        {"ours": ((4, (-1,)),), "maps": ((4, (-1,)),)},
        {"ours": ()},
        {"axes": ()},
        {"sizes": (2, 2)},
        {"theirs": ((0, (1, 1)),)},
    ],
    ids=["before the start", "backwards from the end", "no operand", "no axis", "a digit more", "a stride more"],
)
def test_a_malformed_embedding_is_refused(change):
    assert embeddings.holds(RIGHT) and not embeddings.holds(RIGHT._replace(**change))


def test_a_digit_that_does_not_move_is_refused():
    """Its difference is 0, which would cancel anything."""
    assert not tilings.holds((Tile(Fraction(1), 0, ((2, 0),)),))


def test_the_size_of_a_box_costs_nothing():
    rows, width = 10**9, 10**6
    shards = [Tile(Fraction(-1), n * width, ((rows, 8 * width), (width, 1))) for n in range(8)]
    whole = Tile(Fraction(1), 0, ((rows * 8 * width, 1),))
    assert tilings.holds((whole, *shards)) and not tilings.holds((whole, *shards[1:], shards[1]))
