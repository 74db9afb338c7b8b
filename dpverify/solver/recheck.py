"""Solving a whole SMT-LIB file, with cvc5 where it is installed and else with Z3. Call it in a worker."""

from __future__ import annotations

import re
from importlib.util import find_spec

from dpverify.solver import z3lib

_STATUS = re.compile(r"^\(set-info :status (\w+)\)$", re.MULTILINE)


def has_cvc5() -> bool:
    return find_spec("cvc5") is not None


def solver_name(use_cvc5: bool) -> str:
    from importlib.metadata import version

    return f"cvc5 {version('cvc5')}" if use_cvc5 else f"Z3 {z3lib.version()}"


def answers(text: str, use_cvc5: bool) -> list[str]:
    """Each line that the solver prints. It is not told the stated answers."""
    script = _STATUS.sub("", text)
    return (_cvc5(script) if use_cvc5 else z3lib.run_afresh(script)).splitlines()


def _cvc5(script: str) -> str:
    import cvc5

    solver = cvc5.Solver(cvc5.TermManager())
    solver.setOption("incremental", "true")
    parser = cvc5.InputParser(solver)
    parser.setStringInput(cvc5.InputLanguage.SMT_LIB_2_6, script, "proof")
    printed = ""
    while not (command := parser.nextCommand()).isNull():
        printed += command.invoke(solver, parser.getSymbolManager())
    return printed
