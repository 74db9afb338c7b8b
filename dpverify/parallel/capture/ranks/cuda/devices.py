"""Which GPUs a rank has, and which of them a name stands for.

Code that names no GPU is taken to work anywhere: nothing that it does is held against it, and when it asks where a
tensor is, it hears the rank's GPU. Once it names one, the run begins again with torch's real rules. A device that is
only passed on, as in `device=x.device`, names nothing, and is told from a name by the identity of the object.
"""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from types import FrameType
from typing import Any, Literal, NoReturn

import torch

from dpverify.parallel.capture.ranks.cuda import marks
from dpverify.parallel.capture.ranks.cuda.audience import asker, file_of, means_the_cpu
from dpverify.parallel.capture.ranks.cuda.exact_types import Receivers
from dpverify.parallel.capture.ranks.cuda.indices import Index
from dpverify.parallel.capture.ranks.cuda.marks import ANYWHERE, CPU, DEFAULT, GIVEN
from dpverify.parallel.capture.ranks.cuda.ordering import Order
from dpverify.parallel.capture.ranks.observer import Observer
from dpverify.parallel.capture.ranks.patching import caller, is_inner
from dpverify.parallel.capture.ranks.rank import Rank
from dpverify.parallel.graph.collectives import Collective, Place

__all__ = ["ANYWHERE", "CPU", "DeviceType", "Devices"]

DEVICE = torch.device  # the name in `torch` may be replaced
INDEX = vars(DEVICE)["index"]  # reading it through the class is watched
_REAL_CPU = DEVICE("cpu")
_REFUSAL_LINES = 2  # how far below a question an error may be, to count as the code's refusal of the answer
_TAKES_ANY_INDEX = "A library goes the same way for torch.cuda.current_device() as for a stand-in that acts as an int"


class DeviceType(str):
    """A mesh's "cpu" or "cuda", which remembers the device that it stands for. None is the current GPU."""

    device: int | None = None


class Devices:
    def __init__(self, rank: Rank) -> None:
        self.rank, self.usage = rank, rank.settings.usage
        self.has_gpus = rank.settings.device == "cuda"
        self.used = self.has_gpus and self.usage.inputs != "anywhere"  # the code has named a GPU
        rank.ending.used_cuda, rank.ending.usage = self.used, self.usage
        self.following = self.used or self.usage.follows  # each operation must pass its device on
        self.named_cpu = False  # it names no GPU, and its mesh says that it works on the CPU
        self.offloads = False  # the user's own code has moved a tensor to the host
        is_alone = rank.role.part != "rank" and rank.settings.job.per_node  # the reference is one process in any job
        self._width = 1 if is_alone else rank.settings.per_node or rank.role.owners or 1
        self.own = rank.role.rank % self._width if rank.role.owners else 0  # the index of the rank's own GPU
        self.current = 0 if self.usage.backend else self.own
        self.picked = not self.usage.backend  # whoever started the group for the code has picked its GPU too
        self.by_mesh = False  # the code leaves the pick to a mesh
        self.initialised = self.picked  # as torch.cuda.is_initialized() has it
        self.target: int | None = None  # where new tensors go, during a call that says so
        self.order = Order(rank, self.index_of)
        self.misled = ""  # a library that was told at its import of a GPU which this job lacks
        self.gave_index = False  # a library has an Index
        self._receivers = Receivers(rank.is_own)
        self._relied = False  # the code has used or seen an input on its GPU
        self._shown: dict[tuple[int, int | None], Any] = {}  # by the device, and the index that the object has
        self._stands_for: dict[int, int] = {}  # by the identity of each of those objects
        self._remedies: list[tuple[Place, Mapping[str, Any]]] = []

    def of(self, tensor: Any) -> int:
        """The index of its GPU, or CPU; or ANYWHERE if the code has not placed it, so that every backend takes it."""
        device = marks.device_of(tensor) if self.has_gpus else CPU
        if device == GIVEN and self.used:
            return self.resolved(device)
        return ANYWHERE if device in (GIVEN, DEFAULT) else device

    def on_gpu(self, tensor: Any) -> bool:
        """Whether it is on a GPU. In a job with GPUs, so is one that the code has not placed."""
        return self.has_gpus and not self.named_cpu and marks.device_of(tensor) != CPU

    def give(self, inputs: Sequence[Any]) -> None:
        """Puts the inputs where they start."""
        for tensor in marks.tensors_in(inputs) if self.has_gpus else ():
            marks.put(tensor, CPU if self.usage.inputs == "cpu" else GIVEN)

    def started(self, backend: Literal["gloo", "nccl", "both"], device_id: Any = None) -> None:
        """The code itself calls init_process_group. This may begin the run again."""
        if self.has_gpus and not self.usage.backend:
            if backend == "gloo":
                self.rank.restart_as(device="cpu", usage=replace(self.usage, backend=backend, inputs="cpu"))
            if backend == "nccl" or self.used:
                self.restart(backend=backend, inputs="cpu")
            self.usage, self.current = replace(self.usage, backend=backend), 0
            self.picked = self.initialised = False
        if backend == "nccl":
            self.name_gpu()
        if isinstance(device_id, int) or (device_id is not None and DEVICE(device_id).type == "cuda"):
            self.pick(device_id)

    def synchronize(self) -> None:
        """The host waits for the current stream."""
        self.order.host.join(self.order.stream(self.current))

    def restart(self, **shown: Any) -> NoReturn:
        self.rank.restart_as(usage=replace(self.usage, **shown))

    def need_gpu(self) -> None:
        """Code that names gloo gets GPUs after all, if it cannot do without them."""
        if not self.has_gpus:
            if self.usage.backend == "gloo":
                self.rank.restart_as(device="cuda")
            if self.misled:
                self.rank.stop(f"{self.misled} was imported for a job with GPUs; declare this one in a file of its own")
            raise RuntimeError('No CUDA GPUs are available, since the declaration says device="cpu"')

    def name_gpu(self, **shown: Any) -> None:
        """The code names a GPU, and perhaps shows more of its usage."""
        self.need_gpu()
        if not self.used:
            shown.setdefault("inputs", "cpu" if self.usage.backend else "gpu")
        if replace(self.usage, **shown) != self.usage:
            self.restart(**shown)
        if self.rank.ending.usage.borrowed:
            self.rank.ending.usage = replace(self.usage, borrowed=False)
        self.initialised = True

    def is_lenient_to(self, frame: FrameType) -> bool:
        """Whether the frame is the user's own, in a rank that is so far taken to work anywhere."""
        lenient = self.has_gpus and not (self.used or self.named_cpu) and self.rank.role.owners is not None
        return lenient and self.rank.is_own(file_of(frame))

    def tells_apart(self, frame: FrameType, surely: bool = True) -> None:
        """What this frame does depends on a tensor's true device. If not `surely`, following the tensors will show."""
        if self.is_lenient_to(frame):
            if surely:
                self.name_gpu()
            if not self.usage.follows:
                self.restart(follows=True)

    def sends(self, call: Collective) -> None:
        """Code that gives NCCL what it has moved to the host does not work anywhere."""
        if self.offloads and call.route.gpu and CPU in map(marks.device_of, (*call.sent, *call.received)):
            self.name_gpu()

    def wants_inputs_on_cpu(self) -> None:
        """The code uses an input as one on the CPU. They start there, unless it has also used one on its GPU."""
        if self.usage.inputs == "gpu" and not self._relied:
            self.restart(inputs="cpu")

    def asked(self, frame: FrameType) -> None:
        """The code in this frame is told whether there is a GPU."""
        self.rank.ending.used_cuda |= self.has_gpus and not is_inner(frame)

    def if_refused(self, frame: FrameType, **settings: Any) -> None:
        """Should the code raise right after this question, it is no job for these settings, but for the others."""
        self._remedies.append(((frame.f_code.co_filename, frame.f_lineno), settings))

    def raised_at(self, place: Place) -> None:
        for (file, line), settings in self._remedies:
            if file == place[0] and 0 <= place[1] - line <= _REFUSAL_LINES:
                self.rank.restart_as(**settings)

    def reveal(self, how: str) -> None:
        """The code knows the number of a GPU, which follows from the rank and from how the ranks share nodes."""
        if self.rank.role.owners is not None:
            self.rank.depends_on_nodes()
            self.rank.observer.revealed(how)

    def told_current(self, frame: FrameType) -> Any:
        """The current GPU's index, for the code in this frame."""
        rank = self.rank
        is_open = rank.role.owners is not None and rank.settings.per_node is None  # whether nodes matter
        is_open &= type(rank.observer) is not Observer  # a plain run names no job that counts, and should be real
        if not is_open or not self.picked or self.usage.indices or rank.is_own(file_of(frame)):
            self._reveal_current()
            return self.current
        give_up = partial(self.restart, indices=True)
        if not self.gave_index:
            self.gave_index = True
            rank.assume(_TAKES_ANY_INDEX)
            rank.closing.callback(lambda: self._receivers.may_tell() and give_up())  # all has been imported by then
        self._receivers.note(list(rank.frames()))
        return Index(self.current, self._reveal_current, give_up)

    def _reveal_current(self) -> None:
        """The GPU that a mesh gave a rank alone on its node may be any."""
        jobs = self.rank.ending.other_jobs
        alone = {replace(self.rank.settings.job, per_node=1)} - jobs
        self.reveal("torch.cuda.current_device()")
        if self.by_mesh:
            jobs -= alone

    def count(self) -> int:
        return self._width if self.has_gpus else 0

    def index_of(self, device: int) -> int:
        """That of the GPU on which a tensor with this mark is taken to be."""
        if device >= 0:
            return device
        return self.current if self.used and device != GIVEN else self.own

    def resolved(self, device: int) -> int:
        """As `index_of`, where the code comes to rely on it."""
        self._relied |= device == GIVEN
        return self.index_of(device)

    def shown(self, device: int, *, truly: bool = True) -> Any:
        """The torch.device that stands for it: the true one, or else the CPU in disguise."""
        if not self.has_gpus or self.named_cpu or (device == ANYWHERE and not truly):
            return _REAL_CPU
        key = device, self.resolved(device) if truly and device != CPU else None
        if key not in self._shown:
            self._shown[key] = DEVICE("cpu") if key[1] is None else DEVICE("cuda", key[1])
            self._stands_for[id(self._shown[key])] = ANYWHERE if device == DEFAULT else device
        return self._shown[key]

    def is_passed_on(self, name: Any) -> bool:
        return id(name) in self._stands_for or isinstance(name, DeviceType)

    def locate(self, name: Any) -> int | None:
        """The device that an argument stands for. None if it is neither the CPU nor a GPU."""
        if (known := self._stands_for.get(id(name))) is not None:
            return known
        if isinstance(name, DeviceType):
            return self.current_gpu() if name.device is None else name.device
        if type(name) is Index:
            self.name_gpu()
            return name.gpu
        kind, index = _parsed(name)
        if kind == "cuda":
            self.name_gpu()
            return self.current_gpu() if index is None else self._existing(index)
        if kind == "cpu":
            return CPU if self.has_gpus and not self.named_cpu and means_the_cpu(caller()) else ANYWHERE
        return None

    def located(self, name: Any) -> int:
        """As `locate`, for a name that is known to be of the CPU or a GPU."""
        device = self.locate(name)
        assert device is not None
        return device

    def current_gpu(self) -> int:
        if not self.picked:
            self.reveal("a GPU that the code did not pick")
        return self.current

    def gpu(self, name: Any = None) -> int:
        """The index that the `device` argument of a function in torch.cuda stands for. It places nothing."""
        self.need_gpu()
        if (known := self._stands_for.get(id(name), CPU)) != CPU:
            return self.index_of(known)
        if type(name) is Index:
            return name.gpu
        kind, index = ("cuda", None) if name is None else _parsed(name)
        if kind != "cuda":
            raise ValueError(f"Expected a cuda device, but got: {name}")
        if index is None:
            return self.current
        return index if is_inner(asker()) else self._existing(index)

    def pick(self, name: Any) -> None:
        if not self.is_passed_on(name):
            self.name_gpu()
        self.current, self.picked, self.by_mesh = self.gpu(name), True, False

    def _existing(self, index: int) -> int:
        self.reveal("the index of a GPU")
        if self.rank.role.owners is None or self.rank.settings.job.per_node == 1:
            self.own = index if self._width == 1 else self.own  # alone on its node, any GPU may be the rank's
        elif index >= self._width:
            gpus = f"{self._width} GPU{'s' * (self._width > 1)}"
            raise RuntimeError(f"CUDA error: invalid device ordinal: cuda:{index} on a node with {gpus}")
        return index

    @contextlib.contextmanager
    def making(self, device: int) -> Iterator[None]:
        """Meanwhile, new tensors are on this device."""
        self.following |= device >= CPU
        before, self.target = self.target, device
        try:
            yield
        finally:
            self.target = before


def _parsed(name: Any) -> tuple[str, int | None]:
    if isinstance(name, int | torch.SymInt):
        if name < 0:
            raise RuntimeError("Device index must not be negative")
        return "cuda", int(name)
    device = DEVICE(name)
    return device.type, INDEX.__get__(device)
