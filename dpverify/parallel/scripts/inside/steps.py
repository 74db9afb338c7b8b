"""Follows a script's optimizer steps, keeps its gradients and parameters at each, and ends it after the last.

A step begins with the first call of an optimizer's `step` after a backward pass. Its parameters are taken when the
next begins, since a sharded optimizer gathers them some time after that call. Calls before the first backward
pass count only if none follows: torch makes such calls to give an optimizer its state, before it saves or loads that.
"""

from __future__ import annotations

import gc
from collections.abc import Callable, Hashable
from functools import partial
from typing import Any, NoReturn

import torch
from torch.optim.optimizer import register_optimizer_step_post_hook, register_optimizer_step_pre_hook

from dpverify.parallel.capture.ranks import memory, process
from dpverify.parallel.capture.ranks.rank import Rank
from dpverify.parallel.capture.recording.exits import is_plain, replace
from dpverify.parallel.scripts.inside.observer import ScriptObserver
from dpverify.parallel.scripts.inside.optimizers import Optimizers
from dpverify.parallel.scripts.inside.parameters import Held, Models, Parameter, given_to, stepped_by
from dpverify.parallel.scripts.progress import GRADIENTS, PARAMETERS, Began


class Steps:
    def __init__(self, rank: Rank, observer: ScriptObserver, most: int) -> None:
        self._rank, self._observer, self._most = rank, observer, most
        self._began, self._models = observer.progress.steps, Models()
        self._optimizers = Optimizers(rank, observer.progress.loose)
        self._stepped: set[int] = set()  # the ids of the tensors that the present step has changed
        self._result: dict[int, dict[str, dict[str, Any]]] = {}
        self._started: dict[Hashable, Parameter] = {}  # kept alive, so that no other takes its key
        self._backward: bool | None = None  # whether a backward pass has run since the last step; None if none ever has
        self._taken: list[tuple[list[str], int]] = []  # for each running step, its gradients and the collectives so far
        replace(torch.optim.Optimizer, "__init__", self._make_optimizer)
        replace(torch.autograd, "_engine_run_backward", self._run_backward)
        register_optimizer_step_pre_hook(self._before)
        register_optimizer_step_post_hook(self._after)

    def end(self) -> NoReturn:
        if self._began:
            self._keep_parameters()
            self._optimizers.note_idle()
        if self._backward is None:  # it makes its gradients by hand
            loose = self._observer.progress.loose
            loose.update(dict.fromkeys(loose, True))
        process.end_with(self._result, self._rank)

    def _make_optimizer(self, original: Callable[..., None], optimizer: Any, /, *args: Any, **kwargs: Any) -> None:
        original(optimizer, *args, **kwargs)
        self._optimizers.add(optimizer)
        if self._began:
            return
        gc.collect()  # a module that is garbage would be there on some ranks only
        self._models.train(optimizer)
        tied: dict[Hashable, dict[str, Parameter]] = {}
        for name, parameter in self._parameters().items():
            tied.setdefault(parameter.key, {})[name] = parameter
        for key, named in tied.items():
            tensor, holding = (first := next(iter(named.values()))).value
            if key not in self._started and tensor.is_floating_point() and tensor.numel() and _can_be_read(tensor):
                self._started[key] = first
                self._observer.start(tuple(named), tensor, holding)

    def _parameters(self) -> dict[str, Parameter]:
        found = self._models.parameters()
        loose, is_trained = self._optimizers.loose(found), self._observer.progress.loose
        return found | {name: each for name, each in loose.items() if is_trained[name] or _can_be_read(each.value[0])}

    def _run_backward(self, original: Callable[..., Any], outputs: Any, *args: Any, **kwargs: Any) -> Any:
        if self._backward is None and self._began:
            self._forget_steps()
        self._backward = True
        self._optimizers.differentiates(outputs)
        return original(outputs, *args, **kwargs)

    def _forget_steps(self) -> None:
        self._began.clear()
        self._result.clear()
        self._rank.ending.holdings.clear()
        self._taken = [([], 0) for _ in self._taken]
        self._optimizers.forget_steps()

    def _before(self, optimizer: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """With a closure, the gradients are there only once that has run."""
        self._taken.append(([], 0))
        if kwargs.get("closure"):
            return args, {**kwargs, "closure": partial(self._close, optimizer, kwargs["closure"])}
        if len(args) > 1 and callable(args[1]):
            return (args[0], partial(self._close, optimizer, args[1]), *args[2:]), kwargs
        return self._step(optimizer)

    def _close(self, optimizer: Any, closure: Callable[[], Any]) -> Any:
        loss = closure()
        self._step(optimizer)
        return loss

    def _step(self, optimizer: Any) -> None:
        rank, parameters, given = self._rank, None, set(map(id, given_to(optimizer)))
        is_again = not self._began or not self._stepped.isdisjoint(given)
        if self._backward or (self._backward is None and len(self._taken) == 1 and is_again):
            self._backward = self._backward and False
            if len(self._began) == self._most:
                self._observer.progress.is_cut = True
                self.end()
            parameters = self._keep_parameters()
            self._began.append(Began(rank.place(), len(rank.ending.calls)))
            self._stepped.clear()
        self._stepped |= given
        self._optimizers.steps(optimizer)
        if len(self._taken) == 1:
            named = stepped_by(optimizer, parameters or self._parameters())
            for name, parameter in named.items():
                self._keep(GRADIENTS, name, parameter.gradient)
            self._taken[0] = list(named), len(rank.ending.calls)

    def _after(self, *_: object) -> None:
        """An optimizer that communicates may reduce the gradients itself, so they say nothing before it."""
        names, calls = self._taken.pop()
        if len(self._rank.ending.calls) > calls:
            for name in names:
                del self._result[len(self._began)][GRADIENTS][name]

    def _keep_parameters(self) -> dict[str, Parameter]:
        if not self._began:
            gc.collect()
        for name, parameter in (parameters := self._parameters()).items():
            self._keep(PARAMETERS, name, parameter.value)
        return parameters

    def _keep(self, section: str, name: str, held: Held | None) -> None:
        step, ending = len(self._began), self._rank.ending
        ending.modules.add((step,))
        if held and not _can_be_read(held.tensor):
            self._rank.stop(f"the {section} of {name} are freed, or of a kind that is not modelled")
        if held and held.holding:
            ending.holdings[step, section, name] = held.holding
        kept = self._result.setdefault(step, {GRADIENTS: {}, PARAMETERS: {}})
        kept[section][name] = held and self._observer.copy_of(held.tensor)


def _can_be_read(tensor: Any) -> bool:
    return is_plain(tensor) and tensor.layout is torch.strided and memory.is_backed(tensor)
