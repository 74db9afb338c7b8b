"""Imports one module of a framework without the rest of it."""

import importlib
import importlib.util
import itertools
import sys


def import_alone(name):
    """The installed module, unchanged. Its parents' `__init__.py` are not run: they need torchvision or a GPU."""
    for parent in itertools.accumulate(name.split(".")[:-1], "{}.{}".format):
        if parent not in sys.modules:
            sys.modules[parent] = importlib.util.module_from_spec(importlib.util.find_spec(parent))
    return importlib.import_module(name)
