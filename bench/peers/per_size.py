"""Unrolls the routines over symbolic reals, and asks Z3 one question at every size.

With a fourth argument `fresh`, each question has a new solver.
"""

import sys

import z3

from bench.peers.routines import arguments, fail, outcome


def main(max_k, max_owners, per_owner, fresh):
    a, b = z3.RealVector("a", max_k + 1), z3.RealVector("b", max_k + 1)
    zero, stale = z3.RealVal(0), z3.Real("stale")
    solver = z3.Solver()
    for owners in range(1, max_owners + 1):
        for k in range(1, max_k + 1):
            found, expected = outcome(k, owners, per_owner, a, b, zero, stale)
            if fresh:
                solver = z3.Solver()
            else:
                solver.push()
            solver.add(a[k] + b[k] > 0, z3.Or([x != y for x, y in zip(found, expected, strict=True)]))
            answer = solver.check()
            if not fresh:
                solver.pop()
            if answer == z3.sat:
                fail(k, owners)
            if answer != z3.unsat:
                sys.exit(3)


if __name__ == "__main__":
    main(*arguments(), fresh=sys.argv[4:] == ["fresh"])
