"""Bodies of f(a, b, c) that use special methods, dataclasses, types and the methods of containers."""

BEFORE = r"""
import copy, importlib.metadata, importlib.util, re, sys, types, typing
import packaging.version
class Sized(typing.Generic[typing.AnyStr]):
    def __init__(self, n): self.n = n
class Level(enum.IntEnum):
    LOW = 1
    HIGH = 2
@dataclasses.dataclass
class Plan:
    n: int
    parts: list = dataclasses.field(default_factory=list)
    scale: dataclasses.InitVar[int] = 1
    def __post_init__(self, scale): self.n *= scale
@dataclasses.dataclass(order=True)
class Span:
    start: int
    stop: int
Pair = collections.namedtuple("Pair", "x y")
class Keys(typing.TypedDict):
    x: int
class Evens:
    def __init__(self, n): self.n = n
    def __len__(self): return self.n
    def __getitem__(self, i):
        if i >= self.n: raise IndexError
        return 2 * i
class Ticker:
    def __init__(self, n): self.n, self.i = n, 0
    def __iter__(self): return self
    def __next__(self):
        if self.i >= self.n: raise StopIteration
        self.i += 1
        return self.i
class Restarting:
    def __init__(self, n): self.n, self.items = n, None
    def __len__(self): return max(self.n, 0)
    def __iter__(self):
        self.items = list(range(self.n))
        return iter(self.items)
class Amount:
    def __init__(self, n): self.n = n
    def __lt__(self, other): return self.n < other.n
    def __int__(self): return self.n
    def __neg__(self): return -self.n
    def __mod__(self, other): return NotImplemented if isinstance(other, Divisor) else self.n % other
    def __iadd__(self, other):
        self.n += other
        return self
    def __repr__(self): return f"Amount({self.n})"
    def __copy__(self): return Amount(self.n + 1)
class Divisor:
    def __rmod__(self, other): return 7
@functools.lru_cache
def first(row, doubled, kind): return row[0] * (2 if doubled else 1)
SETTINGS = types.SimpleNamespace(sizes=[1, 2])
LAYER = re.compile(r"layer(\d+)")
"""
CASES = {
    "generic_types": """
        return Sized[str](a).n, typing.cast(typing.Optional[list[int]], b), typing.cast(tuple[int, ...], c)
    """,
    "int_enum": "return a * Level.HIGH, Level.LOW < Level.HIGH, a == Level.LOW, b < Level.HIGH, [a, b][Level.LOW]",
    "init_var": "return Plan(a, scale=b).n, Plan(c).n",
    "ordered_dataclass": "return Span(a, b) < Span(b, c), Span(a, 0) >= Span(1, c)",
    "as_dict": 'return dataclasses.asdict(Span(a, b))["stop"], Keys(x=c)["x"]',
    "named_tuple_replaced": "return tuple(Pair(a, b)._replace(y=c))",
    "iteration_by_index": "return [x for x in Evens(a)], list(Evens(b))",
    "iteration_by_next": "return [x for x in Ticker(a)]",
    "own_next": "t = Ticker(a); return iter(t) is t, next(t, None), next(t)",
    "iter_that_sets_an_attribute": "r = Restarting(a); return list(r), r.items",
    "exhausted_iterator": """
        rest = iter(range(a))
        try:
            return next(rest)
        except StopIteration:
            return next(x for x in range(b) if x > 2)
    """,
    "own_operators": """
        x = y = Amount(a)
        x += b
        return Amount(a) < Amount(b), x > Amount(c), int(y), -x, x % c, x % Divisor(), a % Divisor()
    """,
    "own_text": 'return len([f"{Amount(a)} {Plan(b, [Pair(a, c)])!r}"])',
    "none_as_an_operand": """
        x = None if a > 3 else [1]
        return x[0] if b > 4 else len(x) if b > 2 else x + [c] if b > 0 else (x and 1) < c
    """,
    "deleted_attribute": """
        s = Span(a, b)
        del s.start
        delattr(s, "stop" if c else "start")
        return hasattr(s, "start"), hasattr(s, "stop")
    """,
    "shallow_copy": """
        p = Plan(a, [b])
        q, r = copy.copy(p), copy.copy(p.parts)
        q.n += 1
        q.parts.append(c)
        return p.n, p.parts, r, copy.copy(Amount(a)).n
    """,
    "deep_copy": """
        inner = list(range(a))
        x = copy.deepcopy([inner, {"p": Plan(b, inner)}, SETTINGS])
        x[0].append(c)
        x[2].sizes.append(c)
        return inner, x[1]["p"].parts, x[2].sizes
    """,
    "cached_on_tuples_and_classes": "return first((a, b), c > 0, Plan)",
    "patterns": 'return int(LAYER.match("layer12")[1]) + a, bool(re.search("x", "ab")), re.split(",", "a,b")',
    "what_is_installed": """
        version = packaging.version.parse(importlib.metadata.version("numpy"))
        is_absent = importlib.util.find_spec("no_such_package") is None
        python = sys.version_info
        return version >= packaging.version.Version("1.9"), is_absent, python >= (3, 8), python.major
    """,
    "assignment_in_a_comprehension": "y = c; return [y for x in range(3) if (y := x * a) > b], y",
    "equal_lists": "return list(range(a)) == list(range(b)), [a, b] < [b, c]",
    "removal_from_a_list": "x = [a, b, 1]; x.remove(c); return x, x.__len__(), list(map(x.__getitem__, [1]))",
    "more_of_dicts": """
        d = dict.fromkeys("xy", a) | {"y": b}
        seen = list(reversed(d.items())), len(d.keys()), bool(d.values()), d.__getitem__("x")
        d.clear()
        return seen, len(d)
    """,
    "set_algebra": "s = {a, 1}; return len(s.union([c])), b in s.intersection({c}), len(s.difference((b,)))",
    "subsets": "s = {a, 1}; t = s.copy(); t.remove(b); return s.issubset([1, c]), t.issuperset(s)",
    "starmap_and_filterfalse": """
        rests = itertools.starmap(operator.mod, [(a, b), (c, 2)])
        others = operator.getitem([a], 0), int(operator.truediv(a, 2)), pow(a, 2)
        return list(itertools.filterfalse(None, rests)), others
    """,
    "short_binary_fractions": "return int(a * 0.5), math.ceil(b * 1.25 - 0.5), round(c / 4 * a)",
    "quotient_plus_a_constant": "return int(a / b + 1), math.floor(a / b + 0.5), math.ceil(c - a / b)",
    "quotient_of_a_quotient": "return math.ceil(a * 1.0 / b / c)",
    "floats_compared": "return a / b > 1, c == a / b, a > 0.5, 2.1 <= c",
    "whole_floats_divided": "return int(float(a) // b), int(a % float(c))",
}
