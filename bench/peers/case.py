"""A file with a `@dv.distributed` function, as an ordinary test sees it: random inputs, and the result that is due.

The file has the function, its reference `single`, and its `INPUTS`, which are all reals.
"""

import runpy
import sys
from typing import NamedTuple

import torch


class Example(NamedTuple):
    k: int
    owners: int
    inputs: dict
    expected: object


class Case:
    def __init__(self, path, name):
        torch.set_num_threads(1)  # the tensors are tiny, and the ranks are parallel already
        names = runpy.run_path(path)
        self.function, self.reference, self.inputs = names[name], names["single"], names["INPUTS"]

    def example(self, k, owners):
        """The same in every process."""
        generator, sizes = torch.Generator().manual_seed(k * 1000 + owners), {"k": k, "owners": owners}
        inputs = {name: torch.randn(each.shape_at(sizes), generator=generator) for name, each in self.inputs.items()}
        return Example(k, owners, inputs, self.reference(**_copies(inputs)))

    def passes(self, example, rank):
        """Runs one rank, whose process group is up. A failure is printed."""
        try:
            result = self.function(**_copies(example.inputs), rank=rank)
            if _close(result, example.expected):
                return True
            why = "differs from the reference"
        except Exception as error:
            why = f"raises {type(error).__name__}"
        sys.stdout.write(f"k={example.k} owners={example.owners}: rank {rank} {why}\n")
        sys.stdout.flush()
        return False


def _copies(inputs):
    return {name: tensor.clone() for name, tensor in inputs.items()}


def _close(result, expected):
    """Several times cheaper than torch.testing.assert_close."""
    if isinstance(expected, list | tuple):
        return len(result) == len(expected) and all(map(_close, result, expected))
    return result.shape == expected.shape and torch.allclose(result, expected, rtol=1e-4, atol=1e-5)
