"""Bodies of f(a, b, c) that use the models of built-in functions and of the standard library."""

import sys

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
}
if sys.version_info >= (3, 12):
    CASES["batched"] = "return itertools.batched(range(a), b)"

REAL_CASES = {
    "statistics": "import statistics; return statistics.mean([a, b]) + statistics.fmean([a, b, c])",
}
