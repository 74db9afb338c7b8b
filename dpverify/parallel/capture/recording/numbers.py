"""Python's numbers where they stand for a size or for data. They are torch's own kind, so they pass through C++.

Each holds a node, and turns Python's operators into the node's.
"""

from __future__ import annotations

import operator
import sys
from collections.abc import Callable
from types import FrameType
from typing import Any

import torch

from dpverify.ir.terms import Term
from dpverify.parallel.algebra import expressions as ex
from dpverify.parallel.capture.recording import printing
from dpverify.parallel.capture.recording.nodes import Node
from dpverify.parallel.capture.skew.cpython import behind


class Number:
    """To Python code it is an int or a float, and `isinstance` says so."""

    node: Node

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return type(self.node.value)

    def _pinned(self, how: str) -> Any:
        frame = behind(sys._getframe(2))
        self.node.tape.record.converters.add(frame.f_globals.get("__name__", ""))
        return self.node.pin(how)

    def __bool__(self) -> bool:
        return self.node.test("ne", 0)

    def __float__(self) -> float:
        return float(self._pinned("float() or a function of math"))

    def __int__(self) -> int:
        return int(self._pinned("int()"))

    def __hash__(self) -> int:
        return hash(self.node.pin("a key of a dict or a set"))

    def __format__(self, specification: str) -> str:
        return format(self.node.value if printing.is_shown() else self.node.pin("a string"), specification)

    def __repr__(self) -> str:
        return repr(self.node.value if printing.is_shown() else self.node.pin("a string"))

    def __neg__(self) -> Any:
        return number(self.node.neg())

    def __pos__(self) -> Any:
        return self

    def __abs__(self) -> Any:
        if isinstance(self.node.meaning, Term):
            return -self if self.node.test("lt", 0) else self
        return number(Node(self.node.tape, abs(self.node.value), ex.apply("abs", self.node.expr)))

    def __floor__(self) -> Any:
        return number(self.node.floor())

    def __ceil__(self) -> Any:
        return number(self.node.ceil())

    def __trunc__(self) -> Any:
        return number(self.node.trunc())

    def __round__(self, digits: int | None = None) -> Any:
        if self.node.is_int() and digits is None:
            return self
        return round(self.node.shown(digits is None) if printing.is_shown() else self.node.pin("round()"), digits)

    def __divmod__(self, other: Any) -> Any:
        return operator.floordiv(self, other), operator.mod(self, other)

    def __rdivmod__(self, other: Any) -> Any:
        return operator.floordiv(other, self), operator.mod(other, self)

    def __deepcopy__(self, _: object = None) -> Any:
        return self

    __copy__ = __deepcopy__

    def __reduce_ex__(self, _: object) -> Any:
        return type(self.node.value), (self.node.pin("pickling"),)

    def __array__(self, dtype: Any = None, copy: Any = None) -> Any:
        return sys.modules["numpy"].array(self.node.pin("NumPy"), dtype)

    def __getattr__(self, name: str) -> Any:
        getattr(self.__class__, name)
        return getattr(self.node.pin(f".{name}"), name)


def _operator(name: str, reflected: bool = False) -> Callable[[Number, Any], Any]:
    def method(self: Number, other: Any) -> Any:
        node = self.node
        if isinstance(other, torch.Tensor) or hasattr(type(other), "takes_numbers"):
            return NotImplemented
        if not isinstance(other, Number) and type(other) not in (int, float, bool):
            if not (hasattr(other, "__float__") or isinstance(other, complex)) and name in ("eq", "ne"):
                return NotImplemented
            return getattr(operator, name)(
                *[node.pin(f"{name} with a {type(other).__name__}"), other][:: -1 if reflected else 1]
            )
        theirs = other.node if isinstance(other, Number) else node.of(int(other) if type(other) is bool else other)
        a, b = (theirs, node) if reflected else (node, theirs)
        if hasattr(Node, name):
            return number(getattr(a, name)(b))
        if name in ("lshift", "rshift") and 0 <= (shift := b.pin("a shift")) < 2**10:
            return number(a.binary("mul", a.of(2**shift)) if name == "lshift" else a.floordiv(a.of(2**shift)))
        if name == "and_" and type(mask := b.maybe_as_int()) is int and mask >= 0 and not mask & (mask + 1):
            return number(a.mod(a.of(mask + 1)))
        return getattr(operator, name)(a.pin("a bitwise operation"), b.pin("a bitwise operation"))

    return method


def _with_operators() -> type:
    arithmetic = ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "lshift", "rshift", "and_", "or_", "xor")
    methods = {f"__{name.rstrip('_')}__": _operator(name) for name in (*arithmetic, "lt", "le", "gt", "ge", "eq", "ne")}
    methods |= {f"__r{name.rstrip('_')}__": _operator(name, reflected=True) for name in arithmetic}
    methods |= {f"__{name}__": _operator(name) for name in ("sym_max", "sym_min")}
    inherited = ("as_integer_ratio", "bit_length", "conjugate", "is_integer", "hex")  # torch's would ask its own nodes
    properties = {name: property(lambda self, name=name: Number.__getattr__(self, name)) for name in inherited}  # type: ignore[misc]
    return type("Operators", (Number,), {**methods, **properties, "__hash__": Number.__hash__})


_Operators: Any = _with_operators()


class Integer(_Operators, torch.SymInt):  # type: ignore[misc]
    def __index__(self) -> int:
        return int(self.node.pin("range(), a list or an index into one"))

    def __invert__(self) -> Any:
        return -1 - self

    def __sym_float__(self) -> Any:
        return number(self.node.sym_float())


class Real(_Operators, torch.SymFloat):  # type: ignore[misc]
    def __sym_int__(self) -> Any:
        return number(self.node.trunc())


def number(node: Node) -> Any:
    """The node as Python sees it."""
    if node.is_bool():
        return node.guard_bool()
    if node.meaning.op == "const":
        return node.value
    return Integer(node) if node.is_int() else Real(node)


def holds_number(frame: FrameType) -> bool:
    return any(issubclass(type(value), Number) for value in frame.f_locals.values())


def install() -> None:
    """C++ wraps a node in torch's own classes. From now on, one of our nodes gets one of our classes."""

    def allocator(ours: type) -> Any:
        def new(asked: type, node: Any = None, *_: object, **__: object) -> Any:
            return object.__new__(ours if isinstance(node, Node) else asked)

        return staticmethod(new)

    torch.SymInt.__new__, torch.SymFloat.__new__ = allocator(Integer), allocator(Real)
