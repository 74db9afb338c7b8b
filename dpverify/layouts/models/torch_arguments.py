"""Reads the tensors, ints and devices that torch's functions are given."""

from __future__ import annotations

import sys

from dpverify.base.errors import Unmodelled
from dpverify.ir.terms import Term
from dpverify.layouts.interpreter import array_views as views
from dpverify.layouts.interpreter import modelled
from dpverify.layouts.interpreter.arrays import TORCH
from dpverify.layouts.interpreter.run import Model, Models, Run
from dpverify.layouts.interpreter.values import Array, External, Value, describe


def tensor_of(value: Value) -> Array:
    if not (isinstance(value, Array) and value.library == TORCH):
        raise Unmodelled(f"{describe(value)} in place of a tensor is not modelled")
    return value


def whole_number(run: Run, value: Value) -> Term:
    if isinstance(value, Array):
        tensor_of(value)
    return views.index_of(run, value, TORCH)


def cpu() -> External:
    return External(sys.modules[TORCH].device("cpu"))


def on_cpu(device: Value) -> None:
    is_device = isinstance(device, External) and type(device.obj) is type(cpu().obj)
    if not (device is None or device == "cpu" or (is_device and device.obj == cpu().obj)):
        raise Unmodelled("a tensor on any device but the CPU is not modelled")


def of_tensor(model: Model) -> Model:
    """The function of torch that does what a method does."""

    def function(run: Run, tensor: Value, /, *args: Value, **keywords: Value) -> Value:
        return modelled.call(run, "this function of torch", model, tensor_of(tensor), *args, **keywords)

    return function


def functions_and_methods(models: Models) -> Models:
    """Each as both torch.name(tensor, ...) and tensor.name(...)."""
    methods = {f"tensor:{name}": model for name, model in models.items()}
    return methods | {f"torch.{name}": of_tensor(model) for name, model in models.items()}
