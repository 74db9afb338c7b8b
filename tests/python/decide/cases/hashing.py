"""Layouts that use sets and hashes. In one process all are right; across processes, only the pure_ ones."""

import copy
import functools
import itertools
import operator
import pickle
import zlib
from collections import defaultdict
from dataclasses import dataclass, field
from types import SimpleNamespace

import dpverify as dv

FROZEN = frozenset({"bias", "norm"})
CONFIG = SimpleNamespace(kinds={"dense", "expert"})
GROUPS = {"decay": {"weight", "embedding"}}


def names(k):
    return [f"layer{c}" for c in range(k)]


def share(order, owners, rank):
    return [int(name[5:]) for name in order][rank::owners]


def salted(k, owners, rank, salt):
    return [c for c in range(k) if zlib.crc32(f"{c}{salt}".encode()) % owners == rank]


class Parameter:
    def __init__(self, index):
        self.index = index


PARAMETERS = [Parameter(c) for c in range(8)]


@dataclass(frozen=True)
class Key:
    name: str


@dataclass
class Bucket:
    members: set = field(default_factory=set)


class Names(set):
    pass


@functools.cache
def unique(k):
    return tuple(set(names(k)))


@dv.partition
def pure_integers(k, owners, rank):
    return [c for c, _ in list({(c, 1.5) for c in set(range(k))})][rank::owners]


@dv.partition
def pure_membership(k, owners, rank):
    seen = alias = set()
    for name in names(k) * 2:
        if name not in seen and name not in FROZEN | {"head"} and type(seen) is set:
            alias.add(name)
    assert seen == copy.deepcopy(seen) >= {"layer0"} and isinstance(seen, set)
    return range(rank, len(seen), owners)


@dv.partition
def pure_sorted(k, owners, rank):
    return share(sorted(set(names(k)) - FROZEN), owners, rank)


@dv.partition
def pure_sorted_by_a_key_without_ties(k, owners, rank):
    return [p.index for p in sorted({Parameter(c) for c in range(k)}, key=lambda p: p.index)][rank::owners]


@dv.partition
def pure_reductions(k, owners, rank):
    found = set(names(k))
    assert min(found) == sorted(list(found))[0] and all(name.startswith("layer") for name in found)  # noqa: C414
    return sorted(int(name[5:]) for name in found)[rank : sum(1 for _ in found) : owners]


@dv.partition
def pure_keys_that_hash(k, owners, rank):
    return list({Key(name): c for c, name in enumerate(names(k))}.values())[rank::owners]


@dv.partition
def impure_listed(k, owners, rank):
    return share(list(set(names(k))), owners, rank)


@dv.partition
def impure_objects(k, owners, rank):
    return [p.index for p in set(PARAMETERS[:k])][rank::owners]


@dv.partition
def impure_literal(k, owners, rank):
    for kind in {"dense", "expert"}:
        return salted(k, owners, rank, kind)
    return None


@dv.partition
def impure_global(k, owners, rank):
    first, _ = FROZEN
    return salted(k, owners, rank, first)


@dv.partition
def impure_attribute(k, owners, rank):
    return salted(k, owners, rank, ",".join(CONFIG.kinds))


@dv.partition
def impure_nested_global(k, owners, rank):
    return salted(k, owners, rank, next(itertools.chain(*GROUPS.values())))


@dv.partition
def impure_difference_of_keys(k, owners, rank):
    return share(dict.fromkeys(names(k)).keys() - ["head"], owners, rank)


@dv.partition
def impure_popped(k, owners, rank):
    left = set(names(k))
    return share([left.pop() for _ in range(k)], owners, rank)


@dv.partition
def impure_ties(k, owners, rank):
    return share(sorted(set(names(k)), key=len), owners, rank)


@dv.partition
def impure_ties_in_a_comprehension(k, owners, rank):
    return share(sorted((name for name in set(names(k))), key=len), owners, rank)


@dv.partition
def impure_counted_on_the_way(k, owners, rank):
    turns = itertools.count()
    return sorted(int(name[5:]) for name in set(names(k)) if next(turns) % owners == rank)


@dv.partition
def impure_grouped(k, owners, rank):
    groups = defaultdict(set)
    for name in names(k):
        groups[len(name)].add(name)
    return share(itertools.chain.from_iterable(groups.values()), owners, rank)


@dv.partition
def impure_mapped(k, owners, rank):
    return share(*map(list, map(set, [names(k)])), owners, rank)


@dv.partition
def impure_field(k, owners, rank):
    bucket = Bucket()
    bucket.members.update(names(k))
    return share(bucket.members, owners, rank)


@dv.partition
def impure_kind_of_set(k, owners, rank):
    return share(Names(names(k)), owners, rank)


@dv.partition
def impure_cached(k, owners, rank):
    return share(unique(k), owners, rank)


@dv.partition
def impure_unpickled(k, owners, rank):
    return salted(k, owners, rank, [*pickle.loads(pickle.dumps(FROZEN))])


@dv.partition
def impure_order_at_one_size(k, owners, rank):
    return share(set(names(k)) if (k, owners) == (5, 2) else names(k), owners, rank)


@dv.partition(must_cover=lambda k: share(set(names(k)), 2, 0))
def impure_must_cover(k, owners, rank):
    return salted(k, owners, rank, "")


@dv.partition
def impure_hash_as_a_key(k, owners, rank, hasher=hash):
    return share(sorted(names(k), key=hasher), owners, rank)


@dv.partition
def impure_hash_method(k, owners, rank):
    return salted(k, owners, rank, "salt".__hash__())


@dv.partition
def impure_hash_of_an_object(k, owners, rank):
    return salted(k, owners, rank, hash(Key("salt")))


@dv.partition
def impure_address_as_a_key(k, owners, rank):
    return [p.index for p in sorted(PARAMETERS[:k], key=id)][rank::owners]


@dv.partition
def impure_address_in_text(k, owners, rank):
    return [p.index for p in sorted(PARAMETERS[:k], key=str)][rank::owners]


@dv.partition
def impure_hash_method_of_a_dataclass(k, owners, rank):
    return salted(k, owners, rank, Key("salt").__hash__())


@dv.partition
def impure_hash_method_of_a_class(k, owners, rank):
    return salted(k, owners, rank, Key.__hash__(Key("salt")))


@dv.partition
def impure_hash_method_of_a_builtin_class(k, owners, rank):
    return salted(k, owners, rank, [*map(str.__hash__, ["salt"])])


@dv.partition
def impure_hash_method_by_its_name(k, owners, rank):
    return salted(k, owners, rank, operator.methodcaller("__hash__")("salt"))


@dv.partition
def pure_hash_method_of_a_number(k, owners, rank):
    return salted(k, owners, rank, k.__hash__())


@dv.partition
def pure_grouped_and_sorted(k, owners, rank):
    groups = defaultdict(set)
    for name in names(k):
        groups[len(name)].add(name)
    return share([name for group in groups.values() for name in sorted(group)], owners, rank)


@dv.partition
def pure_field_that_is_only_asked(k, owners, rank):
    bucket = Bucket()
    bucket.members.update(names(k))
    return share(sorted(bucket.members), owners, rank) if "layer0" in bucket.members and len(bucket.members) else []


def has_both(kinds):
    return "dense" in kinds and "expert" in kinds


@dv.partition
def pure_global_set_handed_on(k, owners, rank, kinds={"dense", "expert"}):  # noqa: B006
    return salted(k, owners, rank, has_both(CONFIG.kinds) and has_both(kinds) and has_both(GROUPS["decay"]))


NESTED = ({"weight", "bias"},)


@dv.partition
def impure_set_in_a_tuple(k, owners, rank):
    return salted(k, owners, rank, next(itertools.chain(*NESTED)))


@dv.partition
def impure_printed(k, owners, rank):
    return salted(k, owners, rank, f"{GROUPS}")
