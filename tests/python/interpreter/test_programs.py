"""Random programs with loops, branches and shared lists: whatever the interpreter accepts must agree with Python."""

import random

import pytest

from dpverify.base.errors import Unmodelled
from tests.python.interpreter.oracle import Model, define


class Writer:
    def __init__(self, seed):
        self.pick = random.Random(seed).choice

    def number(self, names, depth=1):
        if depth == 0:
            return self.pick([*names, *names[-1:] * 2, "1", "2", "0"])
        x, y = self.number(names, 0), self.number(names, depth - 1)
        forms = [x, x, f"{x} + {y}", f"{x} - {y}", f"min({x}, {y})", f"{x} % 3", f"{x} // {y}", f"{x} * 2"]
        return f"({self.pick([*forms, f'len({self.list()})', f'{self.list()}[{self.pick([x, -1])}]'])})"

    def list(self):
        return self.pick("pq")

    def condition(self, names):
        return f"{self.number(names)} {self.pick(['<', '==', '>=', '!='])} {self.number(names, 0)}"

    def statement(self, names, depth):
        n, p, q, t = self.number(names), self.list(), self.list(), self.pick("st")
        simple = [f"{t} = {n}", f"{t} += {n}", f"{t} += {self.number(names, 0)}", f"{p}.append({n})"]
        simple += [f"{p}.append({names[-1]})", f"{p} = {q}", f"{p} = []", f"{p} = {q} + [{n}]", f"{p} = {q}[{n}:]"]
        simple += [f"{p}[{names[-1]}] = {n}", f"{p} += {q}[:1]", f"box.append({p})", f"{p} = [{n}]"]
        kind = self.pick(["simple"] * 3 + ["if"] * (depth > 0) + ["for"] * (2 * (depth > 1)))
        if kind == "simple":
            return [self.pick(simple)]
        if kind == "if":
            jumps = [["break"], ["continue"], ["return s, p"]] if names[-1] in "ij" else []
            body = self.pick([*jumps, *[self.block(names, depth - 1)] * 4])
            return [f"if {self.condition(names)}:", *[f"  {line}" for line in body]]
        index = "j" if "i" in names else "i"
        over = self.pick([f"range({self.pick('abc')})"] * 3 + [f"range({n})", f"{p}[:]", "range(a, b, 2)"])
        return [f"for {index} in {over}:", *[f"  {line}" for line in self.block([*names, index], depth - 1)]]

    def block(self, names, depth):
        return [line for _ in range(self.pick([1, 2, 2, 3])) for line in self.statement(names, depth)]

    def program(self):
        start = f"s, t, p, q, box = 0, c, {self.pick(['[]', '[b]', 'list(range(b))'])}, [0] * a, []"
        loop = ["for i in range(a):", *[f"  {line}" for line in self.block([*"abcsti"], 2)]]
        end = f"return {self.pick(['s, t', 'p', 'q, s', 'p, q, box', 'box'])}"
        lines = [start, *self.block([*"stabc"], 1), *loop, *self.block([*"stabc"], 0), end]
        return "def f(a, b, c):\n" + "".join(f"  {line}\n" for line in lines)


def agreeing_runs(seed):
    source, numbers = Writer(seed).program(), random.Random(seed)
    try:
        model = Model(define(source))
    except Unmodelled:
        return 0
    runs = 0
    for args in [[numbers.randrange(-1, 6) for _ in "abc"] for _ in range(12)]:
        try:
            predicted = model.predicted(*args)
        except LookupError:  # the result holds a value that the interpreter says it does not know
            continue
        assert predicted == model.actual(*args), f"{args}\n{source}"
        runs += 1
    return runs


@pytest.mark.parametrize("batch", range(2))
def test_random_programs_mean_what_python_does(batch):
    assert sum(agreeing_runs(20 * batch + n) for n in range(20)) >= 60
