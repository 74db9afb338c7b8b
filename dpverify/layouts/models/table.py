"""The table of models: for each library function that the interpreter does not read, what a call of it means.

A model takes the run and then Python's arguments. Its key is the function's `objects.qualified_name`. A `*` after the
name marks the model for any number of arguments, `class:name` is a method of a built-in value, and
`class::name` is an attribute of one.
"""

from __future__ import annotations

from types import MappingProxyType

from dpverify.layouts.interpreter.run import Models
from dpverify.layouts.models import (
    bisect,
    builtin_iterators,
    builtin_objects,
    builtin_types,
    builtins,
    collections,
    contextlib,
    copy,
    functools,
    itertools,
    logging,
    math,
    numpy,
    operator,
    os,
    random,
    statistics,
    torch,
    torch_creation,
    torch_math,
    torch_state,
    torch_views,
)

MODELS: Models = MappingProxyType(
    {
        **bisect.MODELS,
        **builtin_iterators.MODELS,
        **builtin_objects.MODELS,
        **builtin_types.MODELS,
        **builtins.MODELS,
        **collections.MODELS,
        **contextlib.MODELS,
        **copy.MODELS,
        **functools.MODELS,
        **itertools.MODELS,
        **logging.MODELS,
        **math.MODELS,
        **numpy.MODELS,
        **operator.MODELS,
        **random.MODELS,
        **os.MODELS,
        **statistics.MODELS,
        **torch_state.MODELS,
        **torch.MODELS,
        **torch_creation.MODELS,
        **torch_math.MODELS,
        **torch_views.MODELS,
    }
)
