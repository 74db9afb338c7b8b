"""Right layouts with the loops, joins and shuffles that frameworks use. Each is proved for all sizes."""

import itertools
import random

import numpy as np

import dpverify as dv


def batches(items, size):
    source = iter(items)
    batch = [*itertools.islice(source, size)]
    while batch:
        yield batch
        batch = [*itertools.islice(source, size)]


def batches_with_a_flush(items, size):
    batch = []
    for item in items:
        batch.append(item)
        if len(batch) == size:
            yield batch
            batch = []
    if batch:
        yield batch


def block(k, owners, rank):
    return range(rank * k // owners, (rank + 1) * k // owners)


@dv.partition(balanced=True)
def each_range_starts_where_the_last_stops(k, owners, rank):
    groups = []
    for group in range(owners):
        size = k // owners + (group < k % owners)
        if size == 0:
            break
        start = groups[-1].stop if groups else 0
        groups.append(range(start, start + size))
    return groups[rank] if rank < len(groups) else []


@dv.partition(balanced=True)
def previous_range_starts_as_none(k, owners, rank):
    previous = None
    for r in range(rank + 1):
        start = 0 if previous is None else previous.stop
        previous = range(start, start + k // owners + (r < k % owners))
    return previous


@dv.partition(balanced=True)
def bounds_carried_as_a_pair(k, owners, rank):
    bounds = (0, 0)
    for r in range(rank + 1):
        bounds = (bounds[1], bounds[1] + k // owners + (r < k % owners))
    return range(*bounds)


@dv.partition(balanced=True)
def later_bounds_move_up(k, owners, rank):
    bounds = np.arange(owners + 1) * (k // owners)
    for r in range(k % owners):
        bounds[r + 1 :] += 1
    return range(bounds[rank], bounds[rank + 1])


@dv.partition
def empty_parts_fill_the_list(k, owners, rank):
    size = -(-k // owners)
    parts = [range(start, min(start + size, k)) for start in range(0, k, size)]
    while len(parts) < owners:
        parts.append(parts[0][:0])
    return parts[rank]


@dv.partition
def queue_is_dealt_from_the_front(k, owners, rank):
    queue, mine, turn = list(range(k)), [], 0
    while queue:
        item = queue.pop(0)
        if turn == rank:
            mine.append(item)
        turn = (turn + 1) % owners
    return mine


@dv.partition
def stack_is_dealt_from_the_back(k, owners, rank):
    stack, mine = list(range(k)), []
    while stack:
        if (item := stack.pop()) % owners == rank:
            mine.append(item)
    return mine


@dv.partition
def array_is_cut_at_the_front(k, owners, rank):
    rest, size = np.arange(k), -(-k // owners)
    for _ in range(rank):
        rest = rest[size:]
    return rest[:size]


@dv.partition(equal_lengths=True, allow_repeats=True)
def list_extends_itself(k, owners, rank):
    order, wanted = list(range(k)), -(-k // owners) * owners
    while len(order) < wanted:
        order += order[: wanted - len(order)]
    return order[rank::owners]


@dv.partition(equal_lengths=True, allow_repeats=True)
def list_doubles(k, owners, rank):
    order, wanted = list(range(k)), -(-k // owners) * owners
    while len(order) < wanted:
        order += order
    return order[rank:wanted:owners]


@dv.partition(over={"size": "1.."})
def batches_are_dealt(k, owners, rank, size):
    return [c for n, batch in enumerate(batches(range(k), size)) if n % owners == rank for c in batch]


@dv.partition(over={"size": "1.."})
def flushed_batches_are_dealt(k, owners, rank, size):
    return [c for n, batch in enumerate(batches_with_a_flush(range(k), size)) if n % owners == rank for c in batch]


@dv.partition(over={"size": "1..4"})
def batch_waits_for_the_round_to_end(k, owners, rank, size):
    mine, waiting = [], None
    for n, batch in enumerate(batches(range(k), size)):
        if n % owners == rank:
            waiting = batch
        if n % owners == owners - 1 and len(batch) == size:
            mine += waiting
            waiting = None
    return mine + (waiting or [])


@dv.partition(over={"size": "1.."}, equal_lengths=True, allow_repeats=True)
def last_round_is_filled_from_the_first(k, owners, rank, size):
    mine, first, current = [], None, []
    for c in range(k):
        current.append(c)
        if len(current) == size * owners:
            mine += current[rank * size : (rank + 1) * size]
            if first is None:
                first = current.copy()
            current = []
    if current:
        first = current.copy() if first is None else first
        while len(current) < size * owners:
            current += first
        mine += current[rank * size : (rank + 1) * size]
    return mine


def evened_batches(k, owners, rank, size):
    """Each rank gets as many full batches as the others. What is missing is taken from the first round."""
    head, waiting = [], None
    for n, batch in enumerate(batches(range(k), size)):
        if n < owners:
            head += batch
        if n % owners == rank:
            waiting = batch
        if n % owners == owners - 1 and len(batch) == size:
            yield waiting
            waiting = None
    if waiting and len(waiting) == size:
        yield waiting
    while len(head) < owners * size:
        head += head
    if len(batch) == size:
        batch, n = [], n + 1
    taken = 0
    while n % owners or batch:
        stop = taken + size - len(batch)
        batch += head[taken:stop]
        if n % owners == rank:
            yield batch
        taken, batch, n = stop, [], n + 1


@dv.partition(over={"size": "1..4"}, equal_lengths=True, allow_repeats=True)
def batches_are_evened_from_the_first_round(k, owners, rank, size):
    return [c for batch in evened_batches(k, owners, rank, size) for c in batch]


@dv.partition(over={"size": "1..4"}, equal_lengths=True, allow_repeats=True)
def batches_are_split_and_the_first_doubles(k, owners, rank, size):
    mine, first = [], []
    for n, batch in enumerate(batches(range(k), size * owners)):
        if n == 0:
            first = batch
        if len(batch) == size * owners:
            mine += batch[rank * size : (rank + 1) * size]
    if len(batch) < size * owners:
        while len(first) < size * owners:
            first += first
        mine += (batch + first)[rank * size : (rank + 1) * size]
    return mine


@dv.partition(over={"size": "1.."}, must_cover=lambda k, size: range(k - k % size))
def short_last_batch_is_dropped(k, owners, rank, size):
    return [c for n, row in enumerate(zip(*[iter(range(k))] * size, strict=False)) if n % owners == rank for c in row]


@dv.partition(over={"saved": "1.."}, balanced=True)
def overlaps_with_saved_shards_are_joined(k, owners, rank, saved):
    wanted, mine = block(k, owners, rank), []
    for old in (block(k, saved, r) for r in range(saved)):
        mine += range(max(old.start, wanted.start), min(old.stop, wanted.stop))
    return mine


@dv.partition(balanced=True)
def join_of_uneven_ranges_is_strided(k, owners, rank):
    return [c for r in range(owners) for c in block(k, owners, r)][rank::owners]


@dv.partition(over={"shift": "0.."}, balanced=True)
def strides_turn_by_a_shift(k, owners, rank, shift):
    return range((rank + shift) % owners, k, owners)


@dv.partition(over={"shift": "0.."}, balanced=True)
def blocks_turn_by_a_shift(k, owners, rank, shift):
    return block(k, owners, (rank + shift) % owners)


@dv.partition(over={"shift": "0.."})
def owner_turns_by_a_shift(k, owners, rank, shift):
    return [c for c in range(k) if (c + shift) % owners == rank]


@dv.partition
def snake_with_a_flag(k, owners, rank):
    mine, forward = [], True
    for start in range(0, k, owners):
        c = start + (rank if forward else owners - 1 - rank)
        if c < k:
            mine.append(c)
        forward = not forward
    return mine


@dv.partition
def counts_until_past_the_end(k, owners, rank):
    mine = []
    for c in itertools.count(rank, owners):
        if c >= k:
            break
        mine.append(c)
    return mine


@dv.partition(equal_lengths=True)
def grouper_is_transposed(k, owners, rank):
    return [row[rank] for row in itertools.zip_longest(*[iter(range(k))] * owners)]


@dv.partition(over={"seed": "0.."}, balanced=True)
def shuffled_then_strided(k, owners, rank, seed):
    order = list(range(k))
    random.Random(seed).shuffle(order)
    return order[rank::owners]


@dv.partition(over={"seed": "0.."}, balanced=True)
def permutation_is_split(k, owners, rank, seed):
    return np.array_split(np.random.default_rng(seed).permutation(k), owners)[rank]


@dv.partition(over={"seed": "0.."}, balanced=True)
def each_rank_shuffles_its_own_block(k, owners, rank, seed):
    mine = list(block(k, owners, rank))
    random.Random(seed + rank).shuffle(mine)
    return mine


@dv.partition(over={"seed": "0.."}, balanced=True)
def blocks_are_handed_out_at_random(k, owners, rank, seed):
    return block(k, owners, random.Random(seed).sample(range(owners), owners)[rank])


@dv.partition(over={"seed": "0..1000"})
def owners_are_drawn_at_random(k, owners, rank, seed):
    return np.flatnonzero(np.random.RandomState(seed).permutation(k) % owners == rank)
