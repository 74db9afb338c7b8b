"""Runs the routines once at every size."""

from bench.peers.routines import arguments, fail, holds


def main(max_k, max_owners, per_owner):
    for owners in range(1, max_owners + 1):
        for k in range(1, max_k + 1):
            if not holds(k, owners, per_owner):
                fail(k, owners)


if __name__ == "__main__":
    main(*arguments())
