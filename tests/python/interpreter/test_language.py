"""Each construct, interpreted once for all integers, must agree with Python at every input."""

from functools import cache

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dpverify.layouts.interpreter.numbers import FLOATS
from tests.python.interpreter.oracle import assert_agrees, model_of

BODIES = {
    "ring_operators": "return a + b * c - 3, -a, +b, ~c",
    "floor_division": "return a // b, a % b",
    "ceiling_division": "return -a // b, -a % b, -(-a // b)",
    "rounding_to_a_multiple": "return a - a % b, a + -a % 8",
    "operators_with_constants": "return a // -3, a % -3, a >> 2, a << 3, a & 7, a & ~3, a ** 2, 2 ** 5, 6 ^ 3",
    "comparisons": "return a < b <= c, a == b, a != c, not a, a is None, a is not None",
    "and_or": "return a and b, a or b, (a > 0 and c) or b",
    "short_circuit": "return a > 0 and 5 // a > 1",
    "arithmetic_on_bools": """
        return (
            (a < b) + (b < c), (a < b) & (b < c), (a < b) | (b < c), (a < b) ^ (b < c),
            (a < b) * c, abs(a < b)
        )
    """,
    "conditional_expression": "return a if b > c else None",
    "slice_of_a_range": "return range(a)[b:c], range(a, 9, 2)[b::c]",
    "index_of_a_range": "return range(a, b)[c]",
    "equal_ranges": "return range(a) == range(b), range(0, a, b) == range(0, c, 2), range(a) == [0]",
    "membership": "return a in range(b, 9, c), a not in (b, c), a in [x + 1 for x in range(b)]",
    "slice_of_a_list": "return list(range(a))[b:c]",
    "strided_slice": "return list(range(7))[a:b:c]",
    "open_slices": "return tuple(range(a))[b::c], list(range(a))[:b:-1]",
    "index_of_a_list": "return list(range(a))[b]",
    "index_of_a_display": "return [a, None, c][b]",
    "index_of_a_join": "return (list(range(a)) + [None] * b + [c])[c]",
    "repetition": "return [a, b] * c, c * (a,), (list(range(a)) * b)[c:]",
    "equal_sequences": "return [a, b] == [b, c], (a, 1) != (1, b), list(range(a)) == [0, 1]",
    "starred_display": "return [*range(a), b, *(c,)]",
    "nested_comprehension": "return [x * y for x in range(a) for y in range(x) if y != c]",
    "padded_comprehension": "return [x if x < b else None for x in range(a)]",
    "list_of_lists": "return [[x + y for y in range(b)] for x in range(a)][c]",
    "length_after_a_filter": """
        return len([x for x in range(a) if x % 3 == b]), len([x for x in range(a) if b <= x < c])
    """,
    "index_after_a_threshold": "return [x for x in range(a) if x >= b][c]",
    "index_after_a_residue": "return [x for x in range(a) if x % 3 == 1][b]",
    "dict_display": 'return {"x": a, "y": b}["y"], {1: a, 2: b}.get(c), list({a: 1, b: 2}.items())',
    "dict_comprehension": "return {x: x + b for x in range(a)}[c]",
    "element_assignment": "x = list(range(a)); x[b] = None; return x",
    "slice_assignment": "x = list(range(a)); x[b:c] = [7, 8]; return x",
    "strided_assignment": "x = list(range(6)); x[a::b] = range(c); return x",
    "list_assigned_to_its_own_slice": "x = list(range(a)); x[:b] = x; return x",
    "del_of_a_slice": "x = list(range(a)); del x[b:c]; return x",
    "aliased_lists": """
        x = [a]
        y = x
        z = x.copy()
        y += range(b)
        y *= c
        x.extend(x)
        return x, z, x is y, x is z
    """,
    "shared_inner_lists": "x = [[]] * 2; x[0].append(a); y = [[] for _ in range(3)]; y[b].append(c); return x, y",
    "starred_target": "x, *y, z = range(a); return x, y, z",
    "unpacking": "x, y = range(a); return x + y",
    "generator_reads_late": "x = [a]; g = (v + b for v in x); x.append(1); b = c; return list(g)",
    "closures_and_parameters": """
        fs = [lambda: v for v in range(3)]
        return fs[0]() + (lambda p, q=b, *r, s=1, **t: p + q + s + len(r))(a, c, 4, s=2)
    """,
    "assert_and_walrus": 'assert a > b, f"{a} is small"; return (d := a - b) * d',
    "running_total": """
        t = c
        for i in range(a):
            t += b
        return t
    """,
    "last_value": """
        t = c
        for i in range(a):
            t = i * b
        return t
    """,
    "steps_up_to_a_bound": """
        t = 0
        for i in range(a):
            t = min(t + 2, abs(b))
        return t
    """,
    "steps_round_a_circle": """
        t = 0
        for i in range(a):
            t = (t + 1) % 3
        return t
    """,
    "break_continue_else": """
        t = []
        for i in range(a):
            if i >= c:
                break
            if i == b:
                continue
            t.append(i)
        else:
            t.append(None)
        return t
    """,
    "error_inside_a_loop": """
        t = []
        for i in range(a):
            t.append(9 // (i - b))
        return t
    """,
    "return_from_nested_loops": """
        for i in range(a):
            for j in range(3):
                if i > b:
                    return i, j
        return None
    """,
    "while_with_a_step": """
        t = []
        while a < b:
            t.append(a)
            a += 2
        return t, a
    """,
    "while_true": """
        t = 0
        while True:
            t += 3
            if t > a:
                break
        return t
    """,
    "list_reads_its_last": """
        t = [c]
        for i in range(a):
            t.append(t[-1] + b)
        return t
    """,
    "elements_written_once": """
        t = [0] * a
        for i in range(b):
            t[i] += c
        return t
    """,
    "buckets": """
        t = [[] for _ in range(a)]
        for i in range(b):
            t[i % 3].append(i)
        return t
    """,
    "buckets_extended": """
        t = [[] for _ in range(a)]
        for i in range(b):
            t[i % 3] += [i]
        return t
    """,
    "augmented_slice": "x = list(range(a)); x[b:c] += [9]; x[:1] *= 2; return x",
    "augmented_element_that_moves": """
        t = [[0], [1]]
        t[a] += [t.pop(0)[0]]
        return t
    """,
    "lists_written_once": """
        t = [None] * a
        for i in range(b):
            t[i + 1] = list(range(i))
        return t
    """,
    "tuples_written_once": """
        t = [(0, c)] * a
        for i in range(b):
            if i != c:
                t[i] = i, range(i)
        return t
    """,
    "dict_gains_keys": """
        t = {-1: 0}
        for i in range(a):
            t[i] = [i, b]
        return t.get(c), len(t), list(t)
    """,
    "prefix_sums": """
        t = [c] * a
        for i in range(1, a):
            t[i] += t[i - 1] + b
        return t
    """,
    "tuple_grows": """
        t = ()
        for i in range(a):
            t += (i, b)
        return t
    """,
    "list_cut_at_the_front": """
        t = list(range(a))
        for i in range(b):
            t = t[2:]
        return t
    """,
    "countdown": """
        t = abs(b)
        for i in range(a):
            if t > 0:
                t -= 1
        return t
    """,
    "while_unaligned": """
        while a % 4:
            a += 1
        return a
    """,
    "value_set_in_one_iteration": """
        t = None
        for i in range(a):
            if i == b:
                t = i + c
        return t
    """,
    "batches": """
        t, u = [], []
        for i in range(a):
            u.append(i)
            if len(u) == 3:
                t.append(u)
                u = []
        return t, u
    """,
    "try_except_else": """
        try:
            t = [1, 2][a] // b
        except IndexError:
            t = c
        else:
            t += 1
        return t
    """,
    "raise_and_catch": """
        try:
            if a > b:
                raise ValueError("no")
        except (KeyError, ValueError):
            return 0
        return 1
    """,
    "generator_function": """
        def g(n):
            yield n
            yield from range(n)
            if n > b:
                return
            yield c
        return g(a)
    """,
    "overloaded_operators": "v = Vector(a); return (v + Vector(b)).x, (c * v).x",
    "nonlocal": """
        def g():
            nonlocal a
            a += b
        g()
        g()
        return a
    """,
    "padding_to_a_multiple": """
        return (b - a % b) % b, (a + (4 * b - a % (4 * b)) % (4 * b)) // b, a * b * c // b, a * b % b
    """,
    "elements_replaced_under_enumerate": """
        x = list(range(a))
        for i, v in enumerate(x):
            x[i] = v * b + c
        return x
    """,
    "later_element_changed_under_enumerate": """
        x = [a, b, c]
        for i, v in enumerate(x):
            x[(i + 1) % 3] += v
        return x
    """,
    "parts_that_add_up_to_three": """
        total = 0
        for x in [b] * (a % 4) + list(range(3 - a % 4)):
            total = total * 2 + x
        return total
    """,
    "equal_dicts": 'return {"x": a, "y": b} == {"y": c, "x": 1}, {a: 0} != {b: 0}, {} == {1: a}',
    "shifts_by_a_variable": "return a << b % 5, a >> c % 20, 2 ** (b % 3), 1 << min(c, 3)",
    "constant_strings": """
        mode = " Round_Robin "
        return mode.strip().lower().split("_"), f"{mode!r:>20}", "%d" % 3, "ob" in mode, mode[1:3]
    """,
    "string_chosen_by_a_size": """
        mode = "block" if a > b else "cyclic"
        return mode.startswith("b"), mode in {"block", "x"}, mode < "c", len(mode)
    """,
    "pure_call_that_raises": """
        try:
            return int("seven" if a else "7")
        except ValueError:
            return math.isqrt(b % 2), (c % 3).bit_length(), int(math.log2(8) * 0.5 + 0.75)
    """,
    "bad_format": 'return len([f"{a:s}"] if b > 0 else ["%s %d %.1f%%" % ([a], a / c, a), "=" * a + str(a)])',
    "dict_of_constants": """
        d = {**{"x": a, (1, 2): b}, Mode.BLOCK: c}; del d["x"]; return d[1, 2], d[Mode.BLOCK], "x" in d, d.get((a, b))
    """,
    "set_operators": """
        s = {1, 2}; s |= {a}; return sorted(s & {b, 2}), {a, b} <= s, {a, b} == {b, c}, {x % 2 for x in (a, b)} > {0}
    """,
    "enum": 'm = Mode(a % 3); return m.value, m.name, m is Mode.BLOCK, m == Mode["CYCLIC"], f"{m}"',
    "tuples_in_order": "return (a, b) < (b, c), (a, b) >= (a,), min((a, b), (c, 0))",
    "finally_runs_on_every_way": """
        seen = []
        for i in range(2):
            try:
                if i == a:
                    continue
                if i == b:
                    break
                if i == c:
                    return seen
            finally:
                seen.append(i)
        return seen
    """,
    "finally_swallows": """
        try:
            return a // b
        finally:
            if c > 0:
                return 0
    """,
    "finally_before_a_handler": """
        seen = []
        try:
            try:
                seen.append([0, 1][a] // b)
            finally:
                seen.append(c)
        except IndexError as error:
            seen.append(isinstance(error, LookupError))
        return seen
    """,
    "own_exception_raised_again": """
        try:
            try:
                if a > b:
                    raise Refused(f"{a} is large") from None
            except ValueError as error:
                if c > 0:
                    raise
                raise KeyError(str(error)) from error
        except Refused:
            return 1
        except KeyError:
            return 2
    """,
    "with_statement": """
        seen = []
        with Logged(seen, a) as x, Logged(seen, b):
            if c > 0:
                return x, seen
            seen.append(a // b)
        return seen
    """,
    "exit_swallows": """
        with contextlib.suppress(ZeroDivisionError):
            return [1, 2][c] + a // b
        return None
    """,
    "contextmanager_sees_the_exception": """
        seen = []
        for i in range(2):
            with guarded(seen):
                if i == c:
                    break
                seen.append([1, 2][a] // b)
        return seen
    """,
    "contextmanager_that_does_not_yield": """
        with contextlib.contextmanager(lambda: maybe(a))():
            return b
    """,
    "generator_updates_self": "r = Reader(); return [x for x in r.read(a)], r.taken, list(r.read(b)), r.taken",
    "descriptors_and_getattr": "r = Reader(); r.limit = a; return r.limit, r.missing, r.broken, r.secret(b)",
    "own_equality": "return Vector(a) == Vector(b), Vector(a) in [Vector(c)], Pair(a, b) != Pair(b, c)",
    "dataclass_replace": "return dataclasses.replace(Pair(a, b), y=c).y",
    "match_statement": """
        match [None, (a, b), [a, b, c], Pair(a, b), "x"][c % 5]:
            case None | "y":
                return 0
            case (1, y) if y > 0:
                return y
            case [_, *rest]:
                return rest
            case Pair(x=0, y=y):
                return -y
    """,
    "del_statement": "x = list(range(a)); y = 0; del x[b], y; return x",
    "optional_import": """
        try:
            import no_such_module
        except ImportError:
            return a
    """,
}
CLASSES = """
class Vector:
  def __init__(self, x): self.x = x
  def __add__(self, other): return Vector(self.x + other.x)
  def __rmul__(self, times): return Vector(self.x * times)
  def __eq__(self, other): return self.x % 2 == other.x % 2
Pair = dataclasses.make_dataclass("Pair", "xy")
Mode = enum.Enum("Mode", "BLOCK CYCLIC")
class Refused(ValueError): pass
class Logged:
  def __init__(self, seen, n): self.seen, self.n = seen, n
  def __enter__(self): return self.n + 1
  def __exit__(self, *error): self.seen.append(self.n)
@contextlib.contextmanager
def guarded(seen):
  try: yield
  except IndexError: seen.append(-1)
  finally: seen.append(-2)
def maybe(n):
  if n > 0: yield
class Doubled:
  def __get__(self, owner, kind): return owner.half * 2
  def __set__(self, owner, value): owner.half = value // 2
class Reader:
  limit = Doubled()
  def __init__(self): self.taken, self.__key = 0, 5
  def __getattr__(self, name): return len(name)
  def secret(self, __n): return self.__key + __n
  @property
  def broken(self): raise AttributeError
  def read(self, n):
    for _ in range(n):
      yield self.taken
      self.taken += 2
"""


@pytest.mark.parametrize("name", BODIES)
def test_a_construct_means_what_python_does(name):
    assert_agrees(model_of(BODIES[name], CLASSES))


@cache
def quotient(rounding):
    return model_of(f"return {rounding}(a / b)")


@pytest.mark.parametrize("rounding", ["math.ceil", "math.floor", "int", "round"])
@given(st.integers(-(2**54), 2**54), st.integers(1, 2**54), st.integers(-2, 2))
def test_a_rounded_quotient_is_right_or_is_declared_inexact(rounding, a, b, nudge):
    model = quotient(rounding)
    for dividend in (a, a // b * b + nudge, a // b * b + b // 2 + nudge):
        predicted = model.predicted(dividend, b, 0)
        assert predicted == model.actual(dividend, b, 0) or (predicted == FLOATS and max(abs(dividend), b) >= 2**52)


@cache
def twice_rounded(expression):
    return model_of(f"return {expression}")


@pytest.mark.parametrize("expression", ["math.ceil(a / b / c)", "int(a / b + c)", "math.floor(a / b + 0.5)"])
@settings(max_examples=40)
@given(st.integers(40, 53), st.integers(1, 2**20), st.integers(1, 9), st.integers(-1, 1))
def test_a_float_rounded_twice_is_right_or_is_declared_inexact(expression, bits, b, c, nudge):
    model, a = twice_rounded(expression), 2**bits // (b * c) * b * c + nudge
    predicted = model.predicted(a, b, c)
    assert predicted == model.actual(a, b, c) or (predicted == FLOATS and bits >= 49)


def test_floats_really_do_go_wrong_beyond_the_limit():
    model = quotient("math.ceil")
    assert model.actual(2**53 + 1, 1, 0) != 2**53 + 1
    assert model.predicted(2**53 + 1, 1, 0) == FLOATS
