"""Writes random programs, and holds whatever the interpreter accepts against Python.

`python -m tests.python.interpreter.random_programs ordinary 0 500` tries the seeds from 0 to 499.
"""

import random
import sys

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


CLASSES = """
import copy
class Box:
  total = 0
  def counting(self, n):
    for _ in range(n):
      yield self.total
      self.total += 2
class Ticker:
  def __init__(self, n): self.n, self.i = n, 0
  def __iter__(self): return self
  def __next__(self):
    if self.i >= self.n: raise StopIteration
    self.i += 1
    return self.i
  def __lt__(self, other): return self.n < other
  def __rsub__(self, other): return other - self.n
class Noting:
  def __init__(self, seen, swallows): self.seen, self.swallows = seen, swallows
  def __enter__(self): return len(self.seen)
  def __exit__(self, kind, *_):
    self.seen.append(1 if kind else 0)
    return self.swallows
@contextlib.contextmanager
def noting(seen):
  try: yield len(seen)
  except IndexError: seen.append(5)
  finally: seen.append(6)
"""


class OrdinaryWriter(Writer):
    """Adds objects, special methods, copies, sets, dicts, strings, floats, exceptions and context managers."""

    def number(self, names, depth=1):
        if depth == 0 or self.pick([True, False]):
            return super().number(names, depth)
        x, y = self.number(names, 0), self.number(names, 0)
        forms = [f"getattr(o, 'n', {x})", "o.n", "o.total", "int(hasattr(o, 'n'))", f"{x} << {y} % 3", "len(u)"]
        forms += [
            f"int({x} in u)",
            f"d.get({x}, 7)",
            f"d[{x}]",
            "len(d)",
            f"max([{x}, {y}], key=abs)",
            f"int(str({x}))",
        ]
        forms += [f"len(list(Ticker({x})))", f"next(Ticker({x}))", f"{x} - Ticker({y})", f"int({x} > Ticker({y}))"]
        forms += [f"next(iter({self.list()}))", f"int({x} / {y} + 0.5)", f"int({x} * 0.75)", "int(p == q)"]
        forms += [f"sorted([{x}, {y}], key=lambda v: v % 2)[0]", f"len(('ab' if {x} else 'c').upper())"]
        return f"({self.pick([*forms, f'int(isinstance({x} or None, int))', f'sum(o.counting({x}))'])})"

    def statement(self, names, depth):
        n, x, t = self.number(names), self.number(names, 0), self.pick("st")
        kind = self.pick(["usual", "simple"] + ["try", "with", "generator", "match"] * (depth > 0))
        if kind == "usual":
            return super().statement(names, depth)
        if kind == "simple":
            forms = [f"o.n = {n}", f"vars(o)['n'] = {x}", f"u.add({n})", f"u.discard({x})", f"d[{x}] = {n}"]
            forms += [f"{t} = d.pop({x}, 0)", f'f"{{{n} / {x}:.1f}}"', f"o.total += {x}", f"assert {x} != 2"]
            forms += ["del o.n", "o = copy.copy(o)", "p, q, box = copy.deepcopy((p, q, box))", f"p.remove({x})"]
            forms += [f"u.remove({x})", f"u = u.union([{x}])", f"d = d | {{{x}: 1}}"]
            return [self.pick(forms)]
        inner = [*names, "v"] if kind == "generator" else names

        def indented():
            jumps = [["return s, p"]] + [["break"], ["continue"]] * (names[-1] in "ij")
            lines = self.block(inner, depth - 1)
            if self.pick([True, False, False]):
                lines += [f"if {x} == 1:", f"  {self.pick([*jumps, ['raise KeyError(s)']])[0]}"]
            return [f"  {line}" for line in lines]

        if kind == "generator":
            return [f"for v in o.counting({self.pick(['2', x])}):", *indented()]
        if kind == "match":
            cases = ["[0, _] | [_, 1]", f"[{t}, 2]", f"[_, {t}] if {t} > 1", "[int(), None]", "_"]
            lines = [
                line for case in sorted({self.pick(cases), self.pick(cases)}) for line in (f"case {case}:", *indented())
            ]
            return [f"match ({x}, {n}):", *[f"  {line}" for line in lines]]
        if kind == "with":
            manager = self.pick(["noting(box)", "Noting(box, False)", f"Noting(box, {x} > 0)"])
            return [f"with {manager} as {t}:", *indented()]
        clauses = self.pick([["except LookupError:"], ["finally:"], ["except Exception:", "else:", "finally:"]])
        return [line for clause in ("try:", *clauses) for line in (clause, *indented())]

    def program(self):
        loop = self.pick(["for i in range(a):", "for i in (0, b):", "for i in [c]:"])
        lines = ["s, t, p, q, box, o, u, d = 0, c, [b], [0, a], [], Box(), {1}, {0: a}", loop]
        lines += [f"  {line}" for line in self.block([*"abcsti"], self.pick([1, 1, 2]))]
        lines += ["return s, t, p, box, o.total, getattr(o, 'n', None), list(d.items()), b in u"]
        return f"{CLASSES}def f(a, b, c):\n" + "".join(f"  {line}\n" for line in lines)


class NumpyWriter(Writer):
    """Views of vectors and of a matrix, writes through them, and seeded shuffles. x, y and m often share memory."""

    HEADER, LIBRARY = "import random\n", "np"
    SEEDING = "g = np.random.{how}(abs(c))"
    VECTORS = (
        *("{v}.copy()", "{v}[::-1]", "np.concatenate([{v}, {w}])", "np.roll({v}, {n})", "m.ravel()", "m.flatten()"),
        *("np.array_split({v}, 2)[{n} % 2]", "np.asarray({v})", "np.pad({v}, (0, {n}))", "g.permutation({v})"),
    )
    STATEMENTS = ("g.shuffle({v})", "g.shuffle(p)", "m = m.copy()", "m = np.stack([{v}, {v} + 1])")

    def number(self, names, depth=1):
        x = super().number(names, 0)
        return self.pick([x, x, x, f"{x} + 1", f"len({self.pick('xym')})"]) if depth else x

    def statement(self, names, depth):
        n, o, v, w = self.number(names), self.number(names), self.pick("xy"), self.pick("xy")
        kind = self.pick(["view", "view", "write", "write", "other"] + ["if", "for"] * (depth > 0))
        if kind in ("if", "for"):
            first = f"if {self.condition(names)}:" if kind == "if" else f"for i in range({n}):"
            return [first, *[f"  {line}" for line in self.statement([*names, *"i" * (kind == "for")], 0)]]
        if kind == "view":
            forms = ["{v}[{n} :]", "{v}[: {n}]", "{v}[{n} : {o} : 2]", "{v}", "{v} + {n}", "m[{n}]", "m[:, {n}]"]
            forms += ["m.reshape(-1)", "{v}[{v} % 2 == 0]", "m.sum(0)"]
            line = f"{self.pick('xy')} = {self.pick([*forms, *self.VECTORS])}"
        elif kind == "write":
            forms = ["{v}[{n}] = {o}", "{v}[{n} :] = {o}", "{v} += {n}", "{v}[::2] *= 2", "{v}[{v} > {n}] = {o}"]
            line = self.pick([*forms, "m[{n}] = {o}", "m[:, : {n}] += 1", "m[{n}, {o}] = 9", "{v}[:] = {w}"])
        else:
            forms = ["m = m.T", "m = m[{n} :, : {o}]", "m = {v}.reshape(-1, 2)", "m = {v}[None]", "s = int({v}[{n}])"]
            forms += ["p = {v}.tolist()", "random.Random({n}).shuffle(p)", "p = p[{n} :: 2]"]
            line = self.pick([*forms, *self.STATEMENTS])
        return [line.format(n=n, o=o, v=v, w=w)]

    def program(self):
        arange = f"{self.LIBRARY}.arange"
        lines = [f"s, p, x, m = 1, list(range(b)), {arange}(abs(a) + 2), {arange}(3 * abs(a) + 6).reshape(3, -1)"]
        lines += [f"y = {self.pick(['x[1:]', 'm[1]', 'x * 2'])}"]
        lines += [self.SEEDING.format(how=self.pick(["RandomState", "default_rng"]))]
        lines += [line for _ in range(self.pick([2, 3, 4])) for line in self.statement([*"sabc"], 1)]
        return f"{self.HEADER}def f(a, b, c):\n" + "".join(f"  {line}\n" for line in [*lines, "return s, p, x, y, m"])


class TorchWriter(NumpyWriter):
    HEADER, LIBRARY = "import random, torch\n", "torch"
    SEEDING = "g = torch.Generator().manual_seed(abs(c))"
    VECTORS = (
        *("{v}.clone()", "{v}.flip([0])", "torch.cat([{v}, {w}])", "{v}.roll({n})", "m.view(-1)", "m.flatten()"),
        *("{v}.chunk(2)[{n} % 2]", "{v}.split(2)[{n}]", "{v}.narrow(0, {n}, {o})", "{v}.contiguous()", "{v}.long()"),
        *("torch.nn.functional.pad({v}, (0, {n}))", "{v}[torch.randperm(len({v}), generator=g)]", "{v}.new_zeros(0)"),
    )
    STATEMENTS = ("{v}.fill_({n})", "{v}.add_({w})", "m = m.contiguous()", "m = m.clone()", "m = m.chunk(2, 1)[{n}]")


WRITERS = {"loops": Writer, "ordinary": OrdinaryWriter, "numpy": NumpyWriter, "torch": TorchWriter}


def agreeing_runs(writer, seed):
    """At how many inputs the program was held against its model. It is 0 if the program is not modelled."""
    source, numbers = WRITERS[writer](seed).program(), random.Random(seed)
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


if __name__ == "__main__":
    for number in range(int(sys.argv[2]), int(sys.argv[3])):
        print(number, agreeing_runs(sys.argv[1], number), flush=True)
