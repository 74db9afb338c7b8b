"""Layouts that the interpreter cannot follow. Each is right at small sizes, but only the pure_ ones for certain."""

import contextvars
import functools
import itertools
import linecache
import logging
import os
import platform
import random
import threading
import time
import uuid
import zlib
from datetime import datetime
from pathlib import Path
from random import random as chance

import numpy as np

import dpverify as dv

log = logging.getLogger(__name__)
TABLE = {"salt": b"shard"}


def hashed(k, owners, rank, salt=b""):
    return [c for c in range(k) if zlib.crc32(salt + bytes([c])) % owners == rank]


@dv.partition
def pure_checksum(k, owners, rank):
    log.warning("rank %d", rank)
    print(rank)
    return hashed(k, owners, rank, TABLE["salt"])


@dv.partition(balanced=True)
def pure_seeded_shuffle(k, owners, rank):
    order = list(range(k))
    random.Random(zlib.crc32(bytes([k]))).shuffle(order)
    return order[rank::owners]


@dv.partition(balanced=True)
def pure_seeded_numpy(k, owners, rank):
    return np.array_split(np.random.default_rng(zlib.crc32(bytes([k]))).permutation(k), owners)[rank]


@functools.cache
def settings():
    return {"salt": b"default"}


settings()["salt"] = b"chosen"


@dv.partition
def impure_cached_settings(k, owners, rank):
    return hashed(k, owners, rank, settings()["salt"])


@functools.cache
def cached(k, owners, rank):
    return tuple(hashed(k, owners, rank))


@dv.partition
def pure_cached(k, owners, rank):
    yield from (c for c in cached(k, owners, rank) if hash((c, k)) is not None)


@dv.partition
def impure_global_generator(k, owners, rank):
    return hashed(k, owners, rank) if chance() > 1e-15 else []


@dv.partition
def impure_numpy_generator(k, owners, rank):
    return hashed(k, owners, rank) if np.random.rand() > 1e-15 else []


@dv.partition
def impure_unseeded(k, owners, rank):
    return hashed(k, owners, rank) if random.Random().random() > 1e-15 else []


@dv.partition
def impure_unseeded_numpy(k, owners, rank):
    return hashed(k, owners, rank) if np.random.default_rng().random() > 1e-15 else []


GENERATOR = np.random.default_rng(0)


@dv.partition
def impure_shared_generator(k, owners, rank):
    return hashed(k, owners, rank) if GENERATOR.random() > 1e-15 else []


class Dice(random.Random):
    pass


DICE = Dice(0)


@dv.partition
def impure_subclass(k, owners, rank):
    return hashed(k, owners, rank) if DICE.random() > 1e-15 else []


@dv.partition
def impure_at_one_size(k, owners, rank):
    return hashed(k, owners, rank) if (k, owners) != (5, 2) or uuid.uuid4().int else []


@dv.partition
def impure_clock(k, owners, rank):
    return hashed(k, owners, rank, bytes([time.time() > 0]))


@dv.partition
def impure_date(k, owners, rank):
    return hashed(k, owners, rank, bytes([datetime.now().year > 0]))


@dv.partition
def impure_process(k, owners, rank):
    return hashed(k, owners, rank, str(os.getpid()).encode())


@dv.partition
def impure_environment(k, owners, rank):
    return hashed(k, owners, rank, os.getenv("SLURM_PROCID", "").encode())


@dv.partition
def impure_file(k, owners, rank):
    return hashed(k, owners, rank, Path(__file__).read_bytes()[:3])


@dv.partition
def impure_string_hash(k, owners, rank):
    return [c for c in range(k) if hash(f"layer{c}") % owners == rank]


@dv.partition
def impure_address(k, owners, rank):
    return hashed(k, owners, rank, str(id(TABLE)).encode())


@functools.cache
def start_time():
    return time.time()


@dv.partition
def impure_cached_clock(k, owners, rank):
    return hashed(k, owners, rank, str(start_time()).encode())


cursor = 0


@dv.partition
def impure_cursor(k, owners, rank):
    global cursor
    start = cursor if rank else 0
    cursor = (rank + 1) * k // owners
    return range(start, cursor)


@dv.partition
def impure_default(k, owners, rank, calls=[]):  # noqa: B006
    calls.append(rank)
    return hashed(k, owners, rank) if len(calls) < 10**9 else []


TICKETS = itertools.count()
STREAM = (n for n in itertools.count())


@dv.partition
def impure_counter(k, owners, rank):
    return hashed(k, owners, rank) if next(TICKETS) < 10**9 else []


@dv.partition
def impure_stream(k, owners, rank):
    return hashed(k, owners, rank) if next(STREAM) < 10**9 else []


class Epochs:
    started = 0

    def __init__(self):
        self.odd = False

    def flip(self):
        self.odd = not self.odd
        return True


EPOCHS = Epochs()


@dv.partition(owners="2")
def impure_toggle(k, owners, rank):
    return hashed(k, owners, rank) if EPOCHS.flip() else []


@dv.partition
def impure_class_attribute(k, owners, rank):
    Epochs.started += 1
    return hashed(k, owners, rank) if Epochs.started < 10**9 else []


@functools.cache
def shared_order(k, owners):
    return list(range(k))


@dv.partition
def impure_cache_sorted_in_place(k, owners, rank):
    order = shared_order(k, owners)
    if rank == 0:
        order.sort(reverse=True)
    return order[rank::owners]


@dv.partition
def impure_file_exists(k, owners, rank):
    return hashed(k, owners, rank, bytes([os.path.exists("resume.flag")]))


@dv.partition
def impure_cached_line(k, owners, rank):
    return hashed(k, owners, rank, linecache.getline(__file__, 1).encode())


@dv.partition
def pure_path_arithmetic(k, owners, rank):
    return hashed(k, owners, rank, os.path.splitext("shard.bin")[0].encode())


@dv.partition
def impure_seed_from_global(k, owners, rank):
    return hashed(k, owners, rank, np.random.get_state()[1].tobytes())


def shuffled_aside(k, seed=None):
    order, saved = sorted(set(range(k))), random.getstate()
    if seed is not None:
        random.seed(seed)
    random.shuffle(order)
    random.setstate(saved)
    return order


@dv.partition
def impure_restores_global(k, owners, rank):
    return shuffled_aside(k)[rank::owners]


@dv.partition
def pure_seeds_and_restores_global(k, owners, rank):
    return shuffled_aside(k, 7)[rank::owners]


@dv.partition
def impure_thread(k, owners, rank):
    return hashed(k, owners, rank, str(threading.get_native_id()).encode())


@dv.partition
def impure_thread_object(k, owners, rank):
    return hashed(k, owners, rank, str(threading.current_thread().ident).encode())


@dv.partition
def impure_host(k, owners, rank):
    return hashed(k, owners, rank, platform.node().encode())


DEPTH = contextvars.ContextVar("depth", default=0)


@dv.partition
def impure_context(k, owners, rank):
    DEPTH.set(DEPTH.get() + 1)
    return hashed(k, owners, rank) if DEPTH.get() < 10**9 else []


first_seen = None


@functools.singledispatch
def remembered(value):
    raise TypeError


@remembered.register
def _remembered_integer(value: int):
    global first_seen
    first_seen = first_seen or bytes([value])
    return first_seen


@dv.partition
def impure_through_a_registry(k, owners, rank):
    return hashed(k, owners, rank, remembered(rank))


@dv.partition
def impure_after_another_has_run(k, owners, rank):
    return hashed(k, owners, rank, remembered(rank))


@dv.partition
def pure_seeded_legacy_numpy(k, owners, rank):
    return np.random.RandomState(0).permutation(k)[rank::owners] if hashed(k, 1, 0) else []


@dv.partition
def impure_unseeded_legacy_numpy(k, owners, rank):
    draws = [np.random.RandomState(seed).rand() for seed in (None, 0)]
    return hashed(k, owners, rank) if draws[0] > 1e-15 else []


@dv.partition
def impure_legacy_numpy_seeded_afresh(k, owners, rank):
    generator = np.random.RandomState(0)
    generator.seed()
    return hashed(k, owners, rank) if generator.rand() > 1e-15 else []


@dv.partition
def impure_whole_environment(k, owners, rank):
    return hashed(k, owners, rank, bytes([len([name for name in os.environ if name.startswith("OMPI")])]))


def rarely(k, owners, rank, number):
    """Almost every number gives the same layout, so comparing runs shows nothing."""
    return hashed(k, owners, rank, bytes([number == 123456789]))


@dv.partition
def impure_numpy_clock(k, owners, rank):
    return rarely(k, owners, rank, int(np.datetime64("now").astype(int)))


@dv.partition
def impure_address_of_an_array(k, owners, rank):
    return rarely(k, owners, rank, np.ones(1).ctypes.data)


@dv.partition
def impure_rare_draw_that_is_undone(k, owners, rank):
    order, saved = sorted(set(range(k))), random.getstate()
    number = random.getrandbits(40)
    random.setstate(saved)
    return rarely(len(order), owners, rank, number)


@dv.partition
def impure_rare_look_at_a_saved_state(k, owners, rank):
    return rarely(len(sorted(set(range(k)))), owners, rank, random.getstate()[1][3])


@dv.partition
def impure_memory_that_is_not_set(k, owners, rank):
    mine = hashed(k, owners, rank, b"")
    np.zeros(1, dtype=int)  # NumPy hands out this memory again
    return [c + np.empty(1, dtype=int)[0] for c in mine[:1]] + mine[1:]


@dv.partition
def pure_memory_that_is_set(k, owners, rank):
    mine = hashed(k, owners, rank, b"")
    out = np.empty(len(mine), dtype=int)
    out[:] = mine
    return out
