"""How much the tests in this folder try. DPVERIFY_SEED chooses the data, and DPVERIFY_ROUNDS multiplies how much."""

import os

from hypothesis import HealthCheck, seed, settings

SEED, ROUNDS = int(os.environ.get("DPVERIFY_SEED", 0)), int(os.environ.get("DPVERIFY_ROUNDS", 1))


def examples(count):
    chosen = settings(
        max_examples=count * ROUNDS, derandomize=False, database=None, deadline=None, suppress_health_check=HealthCheck
    )
    return lambda test: seed(SEED)(chosen(test))
