"""Lets a script log the numbers in its tensors. Their text is a mark that no code can read as a number."""

from __future__ import annotations

import dis
import json
import math
import re
import sys
from collections.abc import Callable
from typing import Any

import torch

from dpverify.parallel.algebra import expressions as ex
from dpverify.parallel.capture.ranks.outcome import NOWHERE, Diagnostic
from dpverify.parallel.capture.ranks.patching import caller
from dpverify.parallel.capture.ranks.rank import Rank
from dpverify.parallel.capture.recording import printing
from dpverify.parallel.capture.recording.exits import is_plain, replace
from dpverify.parallel.capture.recording.ledger import Ledger
from dpverify.parallel.capture.recording.nodes import Node
from dpverify.parallel.capture.recording.numbers import Number, number

MARK = "[data "
_WHOLE_MARK = re.compile(r"\[data \d+ \d+\]")  # it may be another rank's
_ONLY_SHOWN = "Text that is made of the numbers in tensors is only shown or written."
_REMAINDER = bytes([dis.opmap["BINARY_OP"], [name for name, _ in vars(dis)["_nb_ops"]].index("NB_REMAINDER")])


class Texts:
    def __init__(self, rank: Rank, tape: Ledger) -> None:
        self._rank, self._tape, self._count = rank, tape, 0
        self._is_due = False  # the user's code is formatting such a number with %

    def install(self) -> None:
        for name in ("__format__", "__repr__"):
            replace(Number, name, self._of_number)
            replace(torch.Tensor, name, self._of_tensor)
        for owner in (Number, torch.Tensor):
            for name, stand_in in (("__float__", math.nan), ("__int__", 0)):
                replace(owner, name, lambda original, value, stand_in=stand_in: self._plain(original, value, stand_in))
        replace(Number, "__round__", self._rounded)
        replace(json.JSONEncoder, "iterencode", self._encode)
        replace(json.JSONDecoder, "raw_decode", self._decode)

    def marked(self, text: str) -> str:
        """For each string that the user's code computes."""
        is_due, self._is_due = self._is_due, False
        return text + self._mark() if is_due else text

    def inspected(self, value: Any) -> Any:
        if type(value) is str and MARK in value and _WHOLE_MARK.search(value):
            self._rank.stop("it looks into the text of a number from a tensor, which is not modelled")
        return value

    def _mark(self) -> str:
        """No two are the same, so ranks never agree on a name that they make of one."""
        if not self._count:
            self._rank.ending.assumptions.append(Diagnostic(_ONLY_SHOWN, NOWHERE))
        self._count += 1
        return f"{MARK}{self._rank.role.rank} {self._count}]"

    def _varies(self, value: Any) -> bool:
        return issubclass(type(value), Number) or (is_plain(value) and self._tape.varies(value))

    def _of_number(self, _: object, value: Any, specification: str = "") -> str:
        text = format(value.node.value, specification)  # which raises as it would for any number
        return text if printing.is_shown() else self._mark()

    def _of_tensor(self, original: Callable[..., str], tensor: Any, *args: Any, **kwargs: Any) -> str:
        if not self._varies(tensor) or printing.is_shown():
            return original(tensor, *args, **kwargs)
        if args:
            format((0.0 if tensor.is_floating_point() else 0) if tensor.dim() == 0 else object(), *args)
        return self._mark()

    def _plain(self, original: Callable[[Any], Any], value: Any, stand_in: float) -> Any:
        """Formatting with % asks for the number itself."""
        frame = caller()
        if frame.f_code.co_code[frame.f_lasti : frame.f_lasti + 2] == _REMAINDER and self._varies(value):
            self._is_due = self._rank.is_own(frame.f_code.co_filename)
            self._mark()
            return stand_in
        return original(value)

    def _rounded(self, original: Callable[..., Any], value: Any, digits: int | None = None) -> Any:
        node = value.node
        if digits is None or not node.is_float() or not 0 <= digits <= sys.float_info.dig:
            return original(value, digits)
        nearest = ex.apply("floor", node.expr * 10**digits + 0.5) / 10**digits
        return number(Node(node.tape, round(node.value, digits), nearest))

    def _encode(self, original: Callable[..., Any], encoder: Any, value: Any, *args: Any, **kwargs: Any) -> Any:
        return original(encoder, self._with_marks(value), *args, **kwargs)

    def _with_marks(self, value: Any) -> Any:
        if issubclass(type(value), Number):
            return self._mark()
        if isinstance(value, dict):
            return {key: self._with_marks(each) for key, each in value.items()}
        return list(map(self._with_marks, value)) if isinstance(value, list | tuple) else value

    def _decode(self, original: Callable[..., Any], decoder: Any, s: str, idx: int = 0) -> Any:
        """It would get a string where the job gets a number."""
        return original(decoder, self.inspected(s), idx)
