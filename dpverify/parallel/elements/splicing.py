"""Finds inputs for a case, such as one that no path takes in. Each token is taken from whichever draw routes it so."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from dpverify.parallel.algebra.cases import Cases
from dpverify.parallel.algebra.diagrams import Diagram, Fork
from dpverify.parallel.algebra.evaluate import Evaluator
from dpverify.parallel.algebra.expressions import Source
from dpverify.parallel.algebra.routings import Routings
from dpverify.parallel.runs.concrete import Inputs

Key = tuple[str, tuple[int, ...]]  # an input's name and an index


def spliced(routings: Routings, wanted: Cases, base: Inputs, draws: Sequence[Inputs]) -> Inputs | None:
    """Inputs on which `wanted` is not 0: `base`, but for the elements that only one group of questions rests on."""
    groups = {
        group: {(cell.data[0].name, cell.data[1]) for cell in cells if cell.data[0].given}
        for cells, group in routings.questions.groups.items()
    }
    uses = Counter(key for keys in groups.values() for key in keys)
    own = {key for key, count in uses.items() if count == 1}
    drawn = {cell.data: cell.sample for cells in routings.questions.groups for cell in cells}
    evaluators = [_evaluator(base, draw, own, drawn) for draw in draws]
    asked, hopeless = routings.questions.asked, set[Diagram]()

    def search(diagram: Diagram) -> dict[int, int] | None:
        """A draw for each group on the way to such a case."""
        if not isinstance(diagram, Fork):
            return None if wanted.terms[diagram] is routings.work.terms.zero else {}
        group = diagram.level[0]
        for at, evaluate in enumerate(evaluators) if diagram not in hopeless else ():
            rest: Diagram = diagram
            while isinstance(rest, Fork) and rest.level[0] == group:
                term, answers = asked[rest.level]
                value = evaluate(term)
                rest = rest.ways[answers.index(value) if value in answers else 0]
            if (found := search(rest)) is not None:
                return {group: at, **found}
        hopeless.add(diagram)
        return None

    if (chosen := search(wanted.diagram)) is None:
        return None
    inputs = {name: tensor.clone() for name, tensor in base.items()}
    for group, at in chosen.items():
        for name, index in groups[group] & own:
            inputs[name][index] = draws[at][name][index]
    return inputs


def _evaluator(base: Inputs, draw: Inputs, own: set[Key], drawn: Mapping[Any, Any]) -> Evaluator:
    """What is no input, such as a seeded model's weight, is as it was when it was recorded."""

    def value(source: Source, index: tuple[int, ...]) -> Any:
        if not source.given:
            return drawn.get((source, index), math.nan)
        return (draw if (source.name, index) in own else base)[source.name][index].item()

    return Evaluator(value)
