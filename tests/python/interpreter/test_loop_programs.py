"""Random programs made of the loops that frameworks use: whatever the interpreter accepts must agree with Python."""

import random
import re

import pytest

from dpverify.base.errors import Unmodelled
from tests.python.interpreter.oracle import Model, define

# `<x;y>` is a random choice, and `|` ends a line. a is a size, b a positive width, and c any int.
FAMILIES = {
    "running_start": """
        p, last = [], <None;range(0);range(c)>|for i in range(<b;a>):
        |  start = <last.stop if last is not None else 0;p[-1].stop if p else c;p[-1].start + 1 if p else 0>
        |  last = range(start, start + <a // b + (i LT a % b);2 + (i == c);min(b, i);c>)
        |  <pass;pass;if len(last) == 0: break;if i == c: continue>|  p.append(last)|return <p;last;p, last>""",
    "flush": """
        p, q, first = [], <[];[];[c]>, None|for i in range(a):|  q.append(<i;i;2 * i + c>)
        |  if len(q) <==;==;GE> <b;3;b + 1>:|    <p.append(q);p += q;p.append(q[0]);p += q[1:]>
        |    <pass;first = first or q.copy();if first is None: first = q[:]>|    <q = [];q = [];q.clear();q = q[-1:]>
        |<pass;if q: p.append(q);q.append(c)>|return <p;p, q;p, first>""",
    "waiting_batch": """
        def g():|  it = iter(range(a))|  while q := list(itertools.islice(it, <b;2>)):|    yield q
        |p, kept, q = [], <None;[]>, []|for i, q in enumerate(g()):|  if <i % 3 == 1;i == c;i == 0;i LT 2>: kept = q
        |  if <i % 3 == 2;i % 3 == 2 and len(q) == b;i == 4>:|    p.append(<kept;q;len(q)>)|    <kept = None;pass>
        |<pass;q += [c];if kept: kept.append(c);while 0 LT len(q) LT 5: q += q>|return <p;p, kept;kept, q>""",
    "self_extension": """
        p = <list(range(b));[c, a];list(range(a));[c] + list(range(b))>|q = <p;p[:]>|n = <a;a + b;2 * b + 1>
        |while len(p) <LT;LT;LE> n:|  if not p: break
        |  <p += p;p += p[: n - len(p)] or [0];p += p[: n + 1 - len(p)];
        p += q;p.extend(p[:b]);p.append(p[0]);p = p + p>
        |return <p;p, q;p[c:]>""",
    "uneven_join": """
        p = <[];[];[c]>|for i in range(b):
        |  p += range(<i * a // b, (i + 1) * a // b;min(a, i * 2), min(a, i * 2 + 2);
        i * 3, i * 3 + 3 - (i == b - 1)>)
        |<pass;p.append(a);p += range(a, a + b)>|return <p;p[c];p[1::2];len(p);p[::-1]>""",
    "turning": """
        p, turn, up = [], <0;c % b>, True|for i in <range(a);itertools.count();itertools.count(c, 2)>:
        |  if i GE a: break|  if <turn == 0;(i + c) % b == 0;(i - c) % b == 1;up>: p.append(<i;turn;i if up else -i>)
        |  turn = <(turn + 1) % b;(turn + c) % b;0 if turn == b - 1 else turn + 1>|  up = not up
        |return <p;p, turn, up>""",
    "shrinking": """
        p, q = [], list(range(a))|while <q;len(q) GE b>:
        |  <p.append(q.pop(0));p.append(q.pop());p, q = p + q[:b], q[b:];q = q[:-b];p.append(q[0])|  q = q[2:]>
        |return <p;q;p, q>""",
}
SIGNS = {"LT": "<", "LE": "<=", "GE": ">="}


def program(family, seed):
    pick = random.Random(seed).choice
    text = re.sub(r"<(.*?)>", lambda match: pick(match[1].split(";")), re.sub(r"\n *", "", FAMILIES[family]))
    text = re.sub("|".join(SIGNS), lambda match: SIGNS[match[0]], text)
    return "def f(a, b, c):\n  assert a >= 0 < b\n" + "".join(f"  {line}\n" for line in text.split("|"))


def agreeing_runs(family, seed):
    source, pick = program(family, seed), random.Random(seed).randint
    try:
        model = Model(define(source))
    except Unmodelled:
        return 0
    runs = 0
    for args in [(0, 1, 0), (1, 1, 1), *[(pick(0, 13), pick(1, 4), pick(-2, 4)) for _ in range(22)]]:
        try:
            predicted = model.predicted(*args)
        except LookupError:  # the result holds a value that the interpreter says it does not know
            continue
        assert predicted == model.actual(*args), f"{args}\n{source}"
        runs += 1
    return runs


@pytest.mark.slow
@pytest.mark.parametrize("family", FAMILIES)
def test_random_loops_mean_what_python_does(family):
    assert sum(agreeing_runs(family, seed) for seed in range(6)) >= 24
