"""Bodies of f(a, b, c) that use the models of built-in functions and of the standard library."""

import sys

BEFORE = """
class Plain: pass
class Counting(type):
    def __call__(cls, *args):
        made = super().__call__(*args)
        made.made = 1
        return made
    def __instancecheck__(cls, other):
        return other is None or super().__instancecheck__(other)
class Loud(metaclass=Counting):
    def __new__(cls, n): return super().__new__(cls)
    def __init__(self, n):
        super().__init__()
        self.n = n
    def __setattr__(self, name, value): super().__setattr__(name, value + 1)
"""
CASES = {
    "divmod": "return divmod(a * c, b)",
    "min_max_abs": "return min(a, b, c), max(a, b), abs(c), min([a, b]), max((c,), default=0)",
    "extremes_of_a_range": "return min(range(a, b)), max(range(a, b))",
    "max_with_default": "return max(range(a), default=c)",
    "rounded_quotients": "return math.ceil(a / b), math.floor(a / b), int(a / b), math.trunc(-(a / b))",
    "round": "return round(a / b)",
    "whole_floats": "return math.ceil(float(a) * 1.0 / (b + 2.0)), float(a) < b, bool(a / c)",
    "bools_as_ints": "return max(a > 0, b), int(a > b), operator.index(a), (a > 0) is True",
    "isinstance": "return isinstance(a, int), isinstance(a > 0, (bool, str)), isinstance([a], tuple)",
    "range": "return range(a, b, c), len(range(a, b, c)), list(range(a, b, c))",
    "slice_indices": "return slice(a, b, c).indices(5)",
    "sum": "return sum(range(a)), sum(b for _ in range(a)), sum((x < b for x in range(a)), c)",
    "sum_of_lists": "return sum(([x, b] for x in range(a + 9)), []) if a > -9 else 0",
    "any_all": """
        return any(x > b for x in range(a)), all(x < c for x in range(a)), all([a, b]), any((a > 0, c))
    """,
    "next_of_a_generator": "return next((x for x in range(a) if x > b), None)",
    "enumerate": "return list(enumerate(range(a, b), c))",
    "zip": "return list(zip(range(a), range(b, 5), [c, 1, 2]))",
    "strict_zip": "return list(zip(range(a), range(b), strict=True))",
    "zip_longest": "return list(itertools.zip_longest(range(a), range(b), fillvalue=c))",
    "reversed": "return list(reversed(range(a, b))), list(reversed([a, b, *range(c)]))",
    "sorted": "return sorted([a, b, c]), sorted(range(a)), sorted(range(a, b, -1))",
    "map": "return map(lambda x, y: x // y, range(a), range(1, b))",
    "filter": "return filter(None, range(a, b))",
    "chain": "return itertools.chain(range(a), [b], iter(range(c)))",
    "chain_from_iterable": "return itertools.chain.from_iterable(range(x) for x in range(a))",
    "islice": "return itertools.islice(range(9), a, b, c)",
    "cycle": "return itertools.islice(itertools.cycle([a, b, 1]), c)",
    "count": "return [(n, x) for n, x in zip(itertools.count(a, b), range(c))]",
    "repeat": "return list(itertools.repeat(a, b)), list(zip(range(c), itertools.repeat(a)))",
    "accumulate": """
        return list(itertools.accumulate([b] * a)), list(itertools.accumulate(range(a), initial=c))
    """,
    "pairwise": "return itertools.pairwise(range(a, b))",
    "reduce_partial": "return functools.reduce(operator.add, [b] * a), functools.partial(max, a)(c)",
    "takewhile": "return itertools.takewhile(lambda x: x < b, range(a))",
    "zip_and_chain_of_any_number": """
        return list(zip(*[range(b)] * (abs(a) + 1))), list(itertools.chain(*[range(x) for x in range(a)]))
    """,
    "zip_longest_of_any_number": "return itertools.zip_longest(*[range(x, b) for x in range(abs(a) + 1)])",
    "compress": "return itertools.compress(range(a), (x % 2 for x in range(b, c)))",
    "product": "return itertools.product(range(a), [b], range(c))",
    "insert_reverse": "x = list(range(a)); x.insert(b, c); x.reverse(); return x",
    "pop": "x = list(range(a)); y = x.pop(b); return x, y",
    "sort_clear": "x = [a]; y = [b]; (x if c > 0 else y).append(0); x.sort(); y.clear(); return x, y",
    "defaultdict": """
        t = collections.defaultdict(list)
        for i in range(a):
            t[i % 3].append(i)
        return t[b]
    """,
    "islice_then_next": """
        x = iter(range(a))
        y = list(itertools.islice(x, abs(b)))
        return y, next(x, None), next(x, c), list(x)
    """,
    "islice_again_and_again": """
        x = iter(list(range(a)))
        return [list(itertools.islice(x, 2)) for _ in range(b)], list(x)
    """,
    "operator": "return operator.sub(a, b), operator.mul(a, c), operator.floordiv(a, b)",
    "dict_views": """
        d = {1: a, 2: b}
        return list(d.keys()), list(d.values()), list(d.items()), d.get(c, 7)
    """,
    "list_copy_extend": "x = [a]; y = x.copy(); x.extend(range(b)); y.append(c); return x, y, tuple(x)",
    "text": "print(a, [b], flush=True); str(a); repr((b, c)); return a",
    "fsum": "return int(math.fsum([a, b, c]))",
    "logging": """
        import logging
        logging.debug('%s', a); logging.info('%s', a); logging.warning('%s', a); logging.error('%s', a)
        LOG.debug('%s', b); LOG.info('%s', b); LOG.warning('%s', b); LOG.error('%s', b)
        return c
    """,
    "getattr": """
        x = Plain()
        if a > 0:
            x.n = a
        setattr(x, "m", b)
        return getattr(x, "n", c), hasattr(x, "n"), getattr(x, "m"), getattr(range(a), "step", 0)
    """,
    "hasattr_of_built_in_values": """
        return hasattr([a], "append"), hasattr(a, "shape"), hasattr(iter([]), "shape"), hasattr(None, "x")
    """,
    "vars": """
        x = Plain()
        vars(x).update({"n": a}, m=b)
        x.__dict__["p"] = c
        return x.n, x.m, x.p, vars(x).get("q", 1), "n" in vars(x), vars(x)["n"]
    """,
    "type_and_callable": """
        return type(a) is int, type(a > b) is int, type([a]).__name__, callable(a), callable(lambda: a)
    """,
    "isinstance_of_any_class": """
        x = [a, range(b), Plain(), None, 0.5, "s"][c % 6]
        return isinstance(x, collections.abc.Sequence), isinstance(x, (int | None, Plain)), isinstance(x, Loud)
    """,
    "issubclass": "return issubclass(type(a > b), int), issubclass(Plain, (list, collections.abc.Sized))",
    "object_methods": """
        x = Loud(a)
        return x.n, x.made
    """,
    "dict": "d = dict([(a, 1), (b, 2)], x=c); return list(d.items()), list(collections.OrderedDict(d).copy())",
    "dict_methods": """
        d = {a: 1, 2: 2}
        d.update({b: 3})
        return d.setdefault(0, 5), list(d.values())
    """,
    "dict_pop": """
        d = {}
        d.update((x, x + 1) for x in (1, a))
        return d.pop(b, 6), list(d.values())
    """,
    "dict_pop_raises": "return {1: a, 2: b}.pop(c)",
    "set": """
        s = {a, b}
        s.add(c)
        s.update([1])
        s.discard(2)
        return len(s), 3 in s, 2 in s, sum(s), sorted(s)
    """,
    "set_of_a_range": "s = frozenset(range(a)); return b in s, len(s), sorted(set(range(a)) - {c}), bool(s)",
    "index_and_count": "return [a, b, 1].count(c), (a, b).count(1), (a, 1).index(1), list(range(a)).index(b)",
    "sorted_by_a_key": """
        return sorted([(a, 0), (b, 1), (c, 2)], key=operator.itemgetter(0)), sorted([a, b], reverse=True)
    """,
    "sorted_in_order_already": "return sorted(range(a), key=lambda x: -x), sorted(range(a), key=lambda x: x // 2)",
    "sorted_in_reverse_keeps_ties": """
        x = [a, b, c]; x.sort(key=lambda v: v % 2, reverse=True); return x, sorted(range(a), reverse=True)
    """,
    "extremes_by_a_key": "return min([a, b, c], key=abs), max(a, b, c, key=lambda v: (v % 2, v // 4))",
    "attrgetter": 'return operator.attrgetter("start", "stop")(range(a, b))',
    "numerals": 'return int(str(a)), str(a) == "1", str(a) == "01", repr(a) == str(b), float(str(c)) > 0',
    "text_that_is_not_used": """
        ", ".join(str(x) for x in range(a))
        "{} {n:>4} {!r}".format(a, [b], n=c)
        format(a / b, ".2f")
        round(a / b * 100, 1)
        return a
    """,
    "gcd_and_lcm": "return math.gcd(12, a), math.lcm(a, -4), math.lcm(1 << b % 3, c), math.prod([a, b], start=c)",
    "wraps": """
        def twice(g):
            return functools.wraps(g)(lambda x: g(g(x)))
        return twice(lambda x: x + b)(a)
    """,
    "contextmanager": """
        @contextlib.contextmanager
        def counted(seen, *, step):
            seen.append(0)
            yield step
            seen.append(1)
        seen = []
        with counted(seen, step=b) as step:
            seen.append(a // step)
        return seen
    """,
    "logging_of_any_level": """
        logging.exception("%s", a); logging.critical("%s", a, exc_info=False)
        log = logging.getLogger("case")
        log.exception("%s", b); log.critical("%s", b, stacklevel=2)
        return c
    """,
    "warnings": 'import warnings; warnings.warn(f"{a}", ImportWarning, stacklevel=2); return a',
    "environment": 'return os.environ.get("PATH"), os.getenv("NO_SUCH_NAME", a), "NO_SUCH_NAME" in os.environ',
    "clock_and_process_in_a_log": """
        import socket, time
        start = time.time() + time.monotonic()
        LOG.info(f"{socket.gethostname()}:{os.getpid()} took {(time.perf_counter() - start) / 60:.1f}")
        return a
    """,
    "bisect": "import bisect; x = range(0, a, 2); return bisect.bisect_left(x, b), bisect.bisect_right(x, c)",
    "insort": """
        import bisect
        x = [(0, 0), (3, 1)]
        bisect.insort_left(x, (a, 1))
        y = [1, 4]
        bisect.insort(y, b)
        return x, y
    """,
}
if sys.version_info >= (3, 12):
    CASES["batched"] = "return itertools.batched(range(a), b)"

REAL_CASES = {
    "statistics": "import statistics; return statistics.mean([a, b]) + statistics.fmean([a, b, c])",
}
