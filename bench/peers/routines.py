"""dpoProject and dpoMeans with partitioned gradients, and their contract, over any kind of number."""

import sys


def ceiling(k, owners):
    return (k + owners - 1) // owners


def floor(k, owners):
    return k // owners


def floor_at_61_by_13(k, owners):
    return floor(k, owners) if k == 61 and owners == 13 else ceiling(k, owners)


PER_OWNER = {"none": ceiling, "common": floor, "rare": floor_at_61_by_13}  # by fault; bench/faults has the listings


def project(k, owners, per, leaf, gradients, zero):
    for owner, gradient in enumerate(gradients):
        for index in range(per):
            c = owner + index * owners
            gradient[index] = leaf[c] if c < k else zero
        gradient[per] = leaf[k]


def means(k, owners, per, role, result, out):
    for c in range(role, k, owners):
        out[c] = result[c // owners] / result[per]


def outcome(k, owners, per_owner, a, b, zero=0, stale=-1):
    """Two owners project their leaves `a` and `b`, these are reduced, and every owner takes its means.

    Gives the words found and the words expected: each mean, then each slot of padding.
    """
    slots, per = ceiling(k, owners), per_owner(k, owners)
    from_a, from_b = ([[stale] * (slots + 1) for _ in range(owners)] for _ in "ab")
    project(k, owners, per, a, from_a, zero)
    project(k, owners, per, b, from_b, zero)
    found = [stale] * k
    for role in range(owners):
        means(k, owners, per, role, [x + y for x, y in zip(from_a[role], from_b[role], strict=True)], found)
    mass = a[k] + b[k]
    padding = [from_a[c % owners][c // owners] for c in range(k, slots * owners)]
    return found + padding, [(a[c] + b[c]) / mass for c in range(k)] + [zero] * len(padding)


def holds(k, owners, per_owner):
    """The contract at one size. All words differ and no branch reads one, so one run shows any misplaced word."""
    odd, even = ([2 * c + first for c in range(k + 1)] for first in (1, 2))
    found, expected = outcome(k, owners, per_owner, odd, even)
    return found == expected


def arguments():
    """K, OWNERS and the `per_owner` under test. Importing argparse would show in the times."""
    return int(sys.argv[1]), int(sys.argv[2]), PER_OWNER[sys.argv[3]]


def fail(k, owners):
    print(f"fails at k={k}, owners={owners}")
    sys.exit(1)
