"""Correct layouts in many spellings. Each is proved for all k and all owners at once."""

import functools
import itertools
import math
from collections import defaultdict, namedtuple
from dataclasses import dataclass

import numpy as np

import dpverify as dv

ALIGNMENT = 8
Piece = namedtuple("Piece", "offset size")


def ceil_div(a, b):
    return -(-a // b)


def join(shards, k):
    return [c for shard in shards for c in shard if c is not None]


def join_and_trim(shards, k):
    flat = []
    for shard in shards:
        flat.extend(shard)
    return flat[:k]


def deal_back(shards, k):
    return [shards[c % len(shards)][c // len(shards)] for c in range(k)]


def weave(shards, k):
    whole = [None] * k
    for rank, shard in enumerate(shards):
        whole[rank :: len(shards)] = shard
    return whole


@dv.partition(balanced=True, gather=deal_back)
def strided_slice(k, owners, rank):
    return list(range(k))[rank::owners]


@dv.partition(balanced=True, gather=weave)
def strided_range_slice(k, owners, rank):
    return range(k)[rank:k:owners]


@dv.partition(balanced=True, gather=lambda shards, k: sorted(itertools.chain.from_iterable(shards)))
def filtered_by_remainder(k, owners, rank):
    return [c for c in range(k) if c % owners == rank]


@dv.partition
def filtered_by_distance(k, owners, rank):
    return (c for c in range(k) if (c - rank) % owners == 0)


@dv.partition
def filtered_by_block(k, owners, rank):
    return [c for c in range(k) if c // ceil_div(k, owners) == rank]


@dv.partition
def filtered_by_proportion(k, owners, rank):
    return [c for c in range(k) if c * owners // k == rank]


@dv.partition
def filtered_by_bounds(k, owners, rank):
    low, high = k * rank // owners, k * (rank + 1) // owners
    return [c for c in range(k) if low <= c < high]


@dv.partition
def skipping_others(k, owners, rank):
    for position, item in enumerate(range(k)):
        if position % owners != rank:
            continue
        yield item


@dv.partition(balanced=True)
def sliced_iterator(k, owners, rank):
    return itertools.islice(range(k), rank, None, owners)


@dv.partition(balanced=True)
def stepping_while(k, owners, rank):
    mine, c = [], rank
    while c < k:
        mine.append(c)
        c += owners
    return mine


@dv.partition
def stepping_until_break(k, owners, rank):
    mine = []
    for lap in range(k):
        if lap * owners + rank >= k:
            break
        mine.append(lap * owners + rank)
    return mine


@dv.partition
def dealt_into_buckets(k, owners, rank):
    buckets = [[] for _ in range(owners)]
    for c in range(k):
        buckets[c % owners].append(c)
    return buckets[rank]


@dv.partition
def dealt_into_a_dict(k, owners, rank):
    buckets = {r: [] for r in range(owners)}
    for c in range(k):
        buckets[c % owners].append(c)
    return buckets[rank]


@dv.partition
def dealt_by_turns(k, owners, rank):
    mine, turn = [], 0
    for c in range(k):
        if turn == rank:
            mine.append(c)
        turn = (turn + 1) % owners
    return mine


@dv.partition
def dealt_by_cycle(k, owners, rank):
    return [c for c, r in zip(range(k), itertools.cycle(range(owners)), strict=False) if r == rank]


@dv.partition
def cyclic_from_the_last_rank(k, owners, rank):
    return range(owners - 1 - rank, k, owners)


@dv.partition
def cyclic_backwards(k, owners, rank):
    return list(range(k))[::-1][rank::owners]


@dv.partition(over={"epoch": "0.."})
def cyclic_rotated(k, owners, rank, epoch):
    return range((rank + epoch) % owners, k, owners)


@dv.partition(gather=join)
def blocks_by_slice(k, owners, rank):
    size = ceil_div(k, owners)
    return list(range(k))[rank * size : (rank + 1) * size]


@dv.partition
def blocks_unclamped_start(k, owners, rank):
    size = (k - 1) // owners + 1
    return range(rank * size, min(k, rank * size + size))


@dv.partition
def blocks_with_early_return(k, owners, rank):
    size = k // owners + (k % owners > 0)
    start = size * rank
    if start >= k:
        return []
    return list(range(start, min(start + size, k)))


@dv.partition
def blocks_from_floats(k, owners, rank):
    size = int(math.ceil(k * 1.0 / float(owners)))
    return [c for c in range(rank * size, (rank + 1) * size) if c < k]


@dv.partition
def blocks_aligned(k, owners, rank):
    size = (ceil_div(k, owners) + ALIGNMENT - 1) & ~(ALIGNMENT - 1)
    return range(min(rank * size, k), min((rank + 1) * size, k))


@dv.partition
def blocks_reversed(k, owners, rank):
    size = ceil_div(k, owners)
    place = owners - 1 - rank
    return reversed(range(place * size, min(k, (place + 1) * size)))


@dv.partition
def blocks_of_the_next_rank(k, owners, rank):
    place = (rank + 1) % owners
    return range(place * k // owners, (place + 1) * k // owners)


@dv.partition(equal_lengths=True, gather=join_and_trim)
def blocks_of_a_padded_list(k, owners, rank):
    padded = list(range(k)) + [None] * (-k % owners)
    size = len(padded) // owners
    return padded[rank * size : rank * size + size]


@dv.partition(equal_lengths=True, gather=join)
def blocks_padded_afterwards(k, owners, rank):
    size = ceil_div(k, owners)
    mine = [c for c in range(rank * size, (rank + 1) * size) if c < k]
    return mine + [None] * (size - len(mine))


@dv.partition(equal_lengths=True)
def blocks_padded_by_while(k, owners, rank):
    size = ceil_div(k, owners)
    mine = list(range(k))[rank * size :][:size]
    while len(mine) < size:
        mine.append(None)
    return mine


@dv.partition(equal_lengths=True)
def padded_by_the_complement(k, owners, rank):
    slots = list(range(k))
    if k % owners:
        slots.extend([None] * (owners - k % owners))
    return slots[rank::owners]


@dv.partition(equal_lengths=True)
def written_into_a_buffer(k, owners, rank):
    buffer = [None] * ceil_div(k, owners)
    for slot, c in enumerate(range(rank, k, owners)):
        buffer[slot] = c
    return buffer


@dv.partition
def chunks_or_nothing(k, owners, rank):
    items, size = list(range(k)), ceil_div(k, owners)
    chunks = [items[start : start + size] for start in range(0, k, size)]
    try:
        return chunks[rank]
    except IndexError:
        return []


@dv.partition(gather=join)
def last_takes_the_rest(k, owners, rank):
    size = k // owners
    return range(rank * size, k if rank == owners - 1 else (rank + 1) * size)


@dv.partition
def first_takes_the_rest(k, owners, rank):
    size, spare = divmod(k, owners)
    if rank == 0:
        return range(size + spare)
    return range(spare + rank * size, spare + (rank + 1) * size)


@dv.partition(balanced=True, gather=join)
def spread_by_cases(k, owners, rank):
    size, spare = divmod(k, owners)
    if rank < spare:
        start = rank * (size + 1)
        stop = start + size + 1
    else:
        start = spare * (size + 1) + (rank - spare) * size
        stop = start + size
    return list(range(start, stop))


@dv.partition(balanced=True)
def spread_over_the_last(k, owners, rank):
    size, spare = divmod(k, owners)
    start = rank * size + max(0, rank - (owners - spare))
    return range(start, start + size + int(rank >= owners - spare))


@dv.partition(balanced=True, non_empty=True, requires=lambda k, owners: k >= owners)
def spread_from_the_tail(k, owners, rank):
    size = k // owners
    mine = list(range(rank * size, (rank + 1) * size))
    if rank < k % owners:
        mine.append(owners * size + rank)
    return mine


@dv.partition(balanced=True)
def sum_of_earlier_sizes(k, owners, rank):
    sizes = [k // owners + (r < k % owners) for r in range(owners)]
    start = sum(sizes[:rank])
    return range(start, start + sizes[rank])


@dv.partition(balanced=True)
def sizes_by_repetition(k, owners, rank):
    size, spare = divmod(k, owners)
    sizes = [size + 1] * spare + [size] * (owners - spare)
    ends = [0, *itertools.accumulate(sizes)]
    return range(ends[rank], ends[rank + 1])


@dv.partition(balanced=True)
def sizes_bumped_in_place(k, owners, rank):
    sizes = [k // owners] * owners
    for r in range(k % owners):
        sizes[r] += 1
    bounds = [0]
    for size in sizes:
        bounds.append(bounds[-1] + size)
    return range(bounds[rank], bounds[rank + 1])


@dv.partition
def returned_from_the_loop(k, owners, rank):
    offset = 0
    for r in range(owners):
        size = k // owners + (1 if r < k % owners else 0)
        if r == rank:
            return range(offset, offset + size)
        offset += size
    raise ValueError(f"no rank {rank}")


@dv.partition
def remembered_from_the_loop(k, owners, rank):
    size, start, mine = ceil_div(k, owners), 0, None
    for r in range(owners):
        stop = min(start + size, k)
        if r == rank:
            mine = range(start, stop)
        start = stop
    return mine


@dv.partition
def whatever_remains(k, owners, rank):
    pieces, remaining = [], k
    for _ in range(owners):
        size = min(ceil_div(k, owners), remaining)
        pieces.append(Piece(k - remaining, size))
        remaining -= size
    offset, size = pieces[rank]
    return range(offset, pieces[rank].offset + size)


@dv.partition(balanced=True, gather=lambda shards, k: list(itertools.chain.from_iterable(shards)))
def between_boundaries(k, owners, rank):
    bounds = [k * r // owners for r in range(owners + 1)]
    start, stop = list(zip(bounds[:-1], bounds[1:], strict=True))[rank]
    return range(start, stop)


@dv.partition(over={"batch": "1..8"})
def batches_in_turn(k, owners, rank, batch):
    mine = []
    for start in range(rank * batch, k, owners * batch):
        mine += range(start, min(start + batch, k))
    return mine


@dv.partition(over={"batch": "1.."})
def batches_of_any_size(k, owners, rank, batch):
    items = list(range(k))
    batches = [items[start : start + batch] for start in range(0, k, batch)]
    return [c for one in batches[rank::owners] for c in one]


@dv.partition(
    over={"batch": "1..4"},
    equal_lengths=True,
    must_cover=lambda k, owners, batch: range(k - k % (owners * batch)),
)
def whole_batches_only(k, owners, rank, batch):
    steps = k // (owners * batch)
    return [(step * owners + rank) * batch + i for step in range(steps) for i in range(batch)]


@dv.partition(over={"batch": "1..4"})
def windows_of_a_stream(k, owners, rank, batch):
    mine, waiting = [], []
    for c in range(k):
        waiting.append(c)
        if len(waiting) == owners * batch:
            mine.extend(waiting[rank * batch : (rank + 1) * batch])
            waiting = []
    return mine + waiting[rank * batch : (rank + 1) * batch]


@dv.partition(equal_lengths=True, allow_remainder=True)
def tail_dropped(k, owners, rank):
    return list(range(k))[: k - k % owners][rank::owners]


@dv.partition(equal_lengths=True, allow_repeats=True)
def wrapped_round(k, owners, rank):
    return [(rank + lap * owners) % k for lap in range(ceil_div(k, owners))]


@dv.partition(equal_lengths=True, allow_repeats=True)
def last_repeated(k, owners, rank):
    size = ceil_div(k, owners)
    return [min(rank * size + i, k - 1) for i in range(size)]


@dv.partition
def there_and_back(k, owners, rank):
    def owner(c):
        lap, place = divmod(c, owners)
        return place if lap % 2 == 0 else owners - 1 - place

    return list(filter(lambda c: owner(c) == rank, range(k)))


@dv.partition(balanced=True, gather=lambda shards, k: np.concatenate(shards))
def split_by_numpy(k, owners, rank):
    return np.array_split(np.arange(k), owners)[rank]


@dv.partition
def strided_by_numpy(k, owners, rank):
    return (np.arange(int(np.ceil((k - rank) / owners))) * owners + rank).tolist()


@dataclass(frozen=True)
class Mesh:
    owners: int
    rank: int = 0

    @property
    def is_last(self):
        return self.rank == self.owners - 1


class Sharder:
    def __init__(self, mesh):
        self.mesh = mesh

    def __call__(self, k):
        return range(*self.bounds(k))


class TailSharder(Sharder):
    def __init__(self, owners, *, rank):
        super().__init__(Mesh(owners, rank=rank))

    def bounds(self, k):
        start = self.size(k, self.mesh.owners) * self.mesh.rank
        return start, k if self.mesh.is_last else start + self.size(k, self.mesh.owners)

    @staticmethod
    @functools.cache
    def size(k, owners):
        return k // owners


@dv.partition
def through_objects(k, owners, rank):
    return TailSharder(owners, rank=rank)(k)


def checked(function):
    @functools.wraps(function)
    def wrapper(*args, **keywords):
        assert all(arg >= 0 for arg in args), "sizes are not negative"
        return function(*args, **keywords)

    return wrapper


@dv.partition
@checked
def through_a_decorator(k, owners, rank):
    return tuple(map(lambda lap: lap * owners + rank, range((k - rank + owners - 1) // owners)))  # noqa: C417


@dv.partition
def cut_off_the_front(k, owners, rank):
    rest, size = list(range(k)), ceil_div(k, owners)
    for _ in range(rank):
        rest = rest[size:]
    return rest[:size]


@dv.partition
def grown_by_copying(k, owners, rank):
    mine = []
    for c in range(rank, k, owners):
        mine = [*mine, c]
    return mine


def batched(items, size):
    batch = []
    for item in items:
        batch.append(item)
        if len(batch) == size:
            yield batch
            batch = []
    if batch:
        yield batch


@dv.partition(over={"batch": "1..4"})
def batches_from_a_generator(k, owners, rank, batch):
    return [c for number, one in enumerate(batched(range(k), batch)) if number % owners == rank for c in one]


@dv.partition(gather=lambda shards, k: [c for row in itertools.zip_longest(*shards) for c in row if c is not None])
def dealt_into_a_defaultdict(k, owners, rank):
    buckets = defaultdict(list)
    for c in range(k):
        buckets[c % owners].append(c)
    return buckets[rank]


@dv.partition
def masked_by_numpy(k, owners, rank):
    every = np.arange(k)
    return every[every % owners == rank]


@dv.partition(balanced=True)
def sizes_of_a_strided_split(k, owners, rank):
    sizes = [(k + owners - 1 - r) // owners for r in range(owners)]
    return range(sum(sizes[:rank]), sum(sizes[: rank + 1]))


@dv.partition
def spare_counted_down(k, owners, rank):
    size, spare = divmod(k, owners)
    pieces, start = (), 0
    for _ in range(owners):
        stop = start + size
        if spare > 0:
            stop += 1
            spare -= 1
        pieces += (range(start, stop),)
        start = stop
    return pieces[rank]


@dv.partition(equal_lengths=True)
def padded_until_it_divides(k, owners, rank):
    slots = list(range(k))
    while len(slots) % owners:
        slots.append(None)
    return slots[rank::owners]


@dv.partition(over={"block": "1..4"}, requires=lambda k, owners, block: k >= owners * block, non_empty=True)
def blocks_dealt_to_everyone(k, owners, rank, block):
    return [c for c in range(k) if (c // block) % owners == rank]


@dv.partition(requires=lambda k, owners: k % (2 * owners) == 0, equal_lengths=True)
def one_block_from_each_end(k, owners, rank):
    size, mirror = k // (2 * owners), 2 * owners - 1 - rank
    return [*range(rank * size, (rank + 1) * size), *range(mirror * size, (mirror + 1) * size)]


@dv.partition
def taken_from_one_iterator(k, owners, rank):
    supply = iter(range(k))
    return [list(itertools.islice(supply, ceil_div(k, owners))) for _ in range(owners)][rank]


@dv.partition
def written_into_a_table(k, owners, rank):
    items, shards = list(range(k)), [None] * owners
    for r in range(owners):
        shards[r] = items[r::owners]
    return shards[rank]


@dv.partition
def written_into_a_dict(k, owners, rank):
    shards = {}
    for r in range(owners):
        shards[r] = range(r * k // owners, (r + 1) * k // owners)
    return shards[rank]


@dv.partition
def row_of_a_padded_array(k, owners, rank):
    row = np.pad(np.arange(k), (0, -k % owners), constant_values=-1).reshape(owners, -1)[rank]
    return row[row >= 0]


@dv.partition(balanced=True)
def sizes_from_a_mask(k, owners, rank):
    sizes = k // owners + (np.arange(owners) < k % owners)
    return np.split(np.arange(k), sizes.cumsum()[:-1])[rank]


@dv.partition(balanced=True)
def offsets_filled_in(k, owners, rank):
    offsets = [0] * (owners + 1)
    for r in range(owners):
        offsets[r + 1] = offsets[r] + k // owners + (r < k % owners)
    return range(offsets[rank], offsets[rank + 1])
