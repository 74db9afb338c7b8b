"""Solving exported queries again, with cvc5 where it is installed and else with Z3. Call it in a worker."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from importlib.util import find_spec

from dpverify.solver import z3lib

# cvc5's options, tried in turn until there is an answer. The limits are in its resource units.
_CVC5_TRIES: Sequence[Mapping[str, str]] = (
    {"rlimit-per": "300000"},
    {"rlimit-per": "3000000", "nl-ext-tplanes": "true", "decision": "justification"},
    {},
)
_Z3_BUDGET = 20_000_000


def has_cvc5() -> bool:
    return find_spec("cvc5") is not None


def solver_name(use_cvc5: bool) -> str:
    from importlib.metadata import version

    return f"cvc5 {version('cvc5')}" if use_cvc5 else f"Z3 {z3lib.version()}"


def answers(scripts: Sequence[str], use_cvc5: bool) -> list[str]:
    """What the solver prints for each script, which it is given alone."""
    return [(_cvc5 if use_cvc5 else _z3)(script) for script in scripts]


def _z3(script: str) -> str:
    """In a scope, as the query was first put, and else at the top, where Z3 has other methods."""
    for seed, scope in enumerate(("(push 1)", "", "(push 1)")):
        options = f"(set-option :smt.random_seed {seed})(set-option :rlimit {_Z3_BUDGET})"
        printed = z3lib.run_afresh(f"{scope}{script}\n{options}(check-sat)").strip()
        if printed != "unknown":
            break
    return printed


def _cvc5(script: str) -> str:
    import cvc5

    for options in _CVC5_TRIES:
        solver = cvc5.Solver(cvc5.TermManager())
        for name, value in options.items():
            solver.setOption(name, value)
        parser = cvc5.InputParser(solver)
        parser.setStringInput(cvc5.InputLanguage.SMT_LIB_2_6, f"(set-logic ALL){script}\n(check-sat)", "proof")
        printed = ""
        try:
            while not (command := parser.nextCommand()).isNull():
                printed += command.invoke(solver, parser.getSymbolManager())
        except RuntimeError as error:
            return f"unreadable ({str(error).splitlines()[0]})"
        if not printed.startswith("unknown"):
            return printed.strip()
    return "unknown"
