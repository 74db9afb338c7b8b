"""Wrong functions that a careless model of attributes, clean-up, sets, constants or generators would prove."""

import pytest

from dpverify.base.ranges import EVERY
from dpverify.layouts.kinds.partition.proof import attempt
from dpverify.loading.core.attempt import Proof
from dpverify.loading.core.registry import declared_on
from tests.python.interpreter.oracle import broken, define

CLASSES = """
import copy
class Box: pass
class Counter:
    def __init__(self): self.n = 0
    def count(self, stop):
        for _ in range(stop):
            yield self.n
            self.n += 1
class Clearing:
    def __init__(self, x): self.x = x
    def __enter__(self): pass
    def __exit__(self, kind, *_):
        if kind: self.x.clear()
        return kind
class Agreeable:
    def __eq__(self, other): return True
    def __hash__(self): return 12345
class Never:
    def __eq__(self, other): return False
class Noisy(enum.Enum):
    A = 1
    def __str__(self): SEEN.append(1); return "a"
class Unprintable:
    def __init__(self, n): self.n = n
    def __repr__(self): return str(1 // self.n)
class Fickle:
    n = -1
    def __len__(self): return self.n
    def __iter__(self):
        self.n = -1 - self.n
        return iter(())
@functools.cache
def is_flag(*row): return row[0] is True
@contextlib.contextmanager
def stopping():
    yield next(iter(()))
SEEN, ODD = [], {Agreeable(): 1}
@contextlib.contextmanager
def yielding(times):
    for _ in range(times): yield
def closing(x):
    done = False
    try:
        yield 1
        done = True
    finally:
        if not done: x.clear()
"""
# `x` starts as a rank's right shard. Each of these spoils it, or raises, at some small size.
SPOILERS = {
    "attribute_set_in_a_loop": "b = Box()|for i in range(k):| if hasattr(b, 'n'): x = []| b.n = i",
    "attribute_set_on_one_way": "b = Box()|if k == 7: b.n = 1|if getattr(b, 'n', 0): x = []",
    "attribute_of_a_function": "g = functools.wraps(Box)(lambda: 0)|if hasattr(g, '__wrapped__'): x = []",
    "exit_sees_the_exception": "with Clearing(x): 1 // (k - 7)",
    "manager_yields_twice": "with yielding(1 + (k == 7)): pass",
    "manager_does_not_yield": "with yielding(k != 7): pass",
    "manager_used_twice": "m = yielding(1)|with m: pass|with m: pass",
    "finally_in_a_dropped_generator": "next(closing(x))",
    "finally_after_break": "for _ in closing(x): break",
    "finally_raises": "try: return x|finally: 1 // (k - 7)",
    "handler_name_is_deleted": "e = 0|try: 1 // (k - 7)|except ZeroDivisionError as e: pass|e",
    "missing_name_in_an_import": "try: from math import nothing|except AttributeError: pass",
    "consumer_reads_what_a_generator_sets": "c = Counter()|for _ in c.count(k):| if c.n == 0: x = []",
    "consumer_sets_what_a_generator_reads": "c = Counter()|for n in c.count(k):| c.n = 5| if n > k: x = []",
    "generator_stopped_early": "c = Counter()|next(c.count(k))|if c.n != k: x = []",
    "generator_not_run": "c = Counter()|c.count(k)|if c.n != k: x = []",
    "generators_side_by_side": "c = Counter()|y = [*itertools.zip_longest(c.count(2), c.count(2))]|x = x * y[0][1]",
    "generator_yields_its_owner": "def g():| c = Counter()| for _ in c.count(1): yield c|for c in g(): x = x * c.n",
    "list_grows_under_enumerate": "for i, c in enumerate(x):| x[i] = c| if c == 1: x += [0]",
    "set_drops_repeats": "if len({c // 2 for c in range(k)}) < k: x = []",
    "set_has_its_own_order": "if list({1, 0})[0] != 1: x = []",
    "true_is_one": "if len({1, True, k}) < 3 and k > 1: x = []",
    "list_in_a_set": "{x}",
    "key_with_its_own_hash": "if 3 not in ODD: x = []",
    "object_is_in_its_own_list": "n = Never()|if n in [n]: x = []",
    "enum_with_its_own_text": "str(Noisy.A)|x = x[len(SEEN) - 1 :]",
    "format_of_a_list": "f'{x:>4}'",
    "format_of_a_character": "f'{k - 7:c}'",
    "too_few_values": "'%d %d' % k",
    "join_of_ints": "','.join(x)",
    "logged_quotient_by_zero": "f'{k * 0.1 / (k - 7)}'",
    "negative_shift": "1 << 6 - k",
    "key_function_sees_an_empty_list": "x.sort(key=lambda c: 1 // len(x))",
    "unequal_keys": "sorted([0, 1], key=lambda c: None if k == 7 else c)",
    "own_text_raises": "f'{[Unprintable(k - 7)]}'",
    "length_after_iter": "f = Fickle()|f.n = 0|list(f)",
    "cache_takes_true_for_one": "is_flag(1, 0)|if not is_flag(True, 0): x = []",
    "stop_inside_map": "try: y = list(map(lambda c: next(iter(())), x))|except StopIteration: y = x|x = y",
    "stop_inside_map_ends_it": "x = list(map(lambda c: c + next(iter([0] * (c < 5))), x))",
    "stop_inside_a_manager": "try:| with stopping(): pass|except StopIteration: pass",
    "deep_copy_keeps_sharing": "y = copy.deepcopy([[0]] * (k + 1))|y[0][0] = 1|if y[1][0]: x = []",
    "copy_in_a_loop": "b = Box()|for i in range(k):| if hasattr(copy.copy(b), 'n'): x = []| b.n = i",
    "copy_in_a_generator": "b = Box()|for c in (copy.copy(b) for _ in 'ab'):| b.n = 1| if hasattr(c, 'n'): x = []",
    "quotient_times_its_divisor": "if int(1 / (7 * k) * (7 * k)) != 1: x = []",
    "sign_of_zero": "if math.copysign(1, float(0) * -1) < 0: x = []",
}


@pytest.mark.parametrize("name", SPOILERS)
def test_what_fails_when_run_is_not_proved(name):
    lines = "".join(f" {line}\n" for line in SPOILERS[name].split("|"))
    source = f"{CLASSES}@dv.partition\ndef f(k, owners, rank):\n x = list(range(rank, k, owners))\n{lines} return x"
    declaration, fresh = (declared_on(define(source))[0] for _ in range(2))
    failing = set().union(*[broken(fresh, {"k": k, "owners": 2}) for k in (1, 3, 7)])
    assert failing
    assert not [prop for prop in failing if isinstance(attempt(declaration, prop, EVERY, EVERY), Proof)]
