"""A ZeRO-like training step in torch.distributed, proved equal to one process for all k, owners and samples.

It has the five routines of the built-in model. Coordinate c belongs to rank c % owners, ranks may have different
numbers of real samples, and each rank updates only the parameters and momentum that it owns. Needs torch.
"""

import torch
import torch.distributed as dist
import torch.nn.functional as F

import dpverify as dv

RATE, DECAY = 0.1, 0.9


def contribute(gradients, is_real):
    """This rank's summed gradients, and its mass: the number of samples in that sum."""
    return (gradients * is_real[:, None]).sum(0), is_real.sum().float()


def project(numerators, mass, owners):
    """A row for each owner, which holds its coordinates, zeros for padding, and then the mass."""
    padded = F.pad(numerators, (0, -len(numerators) % owners))
    return torch.cat([padded.view(-1, owners).t(), mass.expand(owners, 1)], dim=1)


def means(rows):
    """Sums each row on its owner, and divides by the total mass."""
    row = torch.empty(rows.size(1))
    dist.reduce_scatter_single(row, rows.flatten())
    return row[:-1] / row[-1]


def update(parameters, momentum, mean):
    momentum = DECAY * momentum + mean
    return parameters - RATE * momentum, momentum


def offer(owned, k, owners):
    """Gathers each owner's parameters, and puts them back in order."""
    slots = -(-k // owners)
    gathered = torch.empty(owners * slots)
    dist.all_gather_single(gathered, F.pad(owned, (0, slots - len(owned))))
    return gathered.view(owners, slots).t().flatten()[:k]


def one_process(parameters, momentum, gradients, is_real, rank, owners):
    mean = (gradients * is_real[..., None]).sum((0, 1)) / is_real.sum()
    parameters, momentum = update(parameters, momentum, mean)
    return parameters, momentum[rank::owners]


@dv.distributed(
    one_process,
    inputs={
        "parameters": dv.reals("k"),
        "momentum": dv.reals("k"),
        "gradients": dv.reals("owners", "samples", "k"),
        "is_real": dv.booleans("owners", "samples"),
    },
    over={"samples": "1.."},
)
def step(parameters, momentum, gradients, is_real, k, rank, owners):
    mean = means(project(*contribute(gradients[rank], is_real[rank]), owners))
    owned = parameters[rank::owners]
    owned, momentum = update(owned, momentum[rank::owners], mean[: len(owned)])
    return offer(owned, k, owners), momentum
