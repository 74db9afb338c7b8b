"""What a program has shown of its use of GPUs. Each discovery begins the run again, so that a run is one world."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Usage:
    # Where the inputs are. Until the code names a GPU they are "anywhere", and so is all that it does not place.
    inputs: Literal["anywhere", "gpu", "cpu"] = "anywhere"
    backend: Literal["", "gloo", "nccl", "both"] = ""  # of the world, if the code starts that itself
    follows: bool = False  # it moves a tensor to another's device, so it matters which were made without one
    streams: bool = False  # it makes a side stream
    numbers: bool = False  # it gives torch.device a bare number, which a build without CUDA refuses
    indices: bool = False  # it may need the index of the current GPU as a true int
    borrowed: bool = False  # an earlier run showed all this, and this one has yet to name a GPU
