"""Has CrossHair follow the arithmetic of sizes symbolically and then pick a size, until it has seen every path."""

import sys

from crosshair import NoTracing, realize
from crosshair.core_and_libs import MessageType, analyze_function, run_checkables
from crosshair.options import AnalysisOptionSet

from bench.peers.routines import arguments, holds

MAX_K, MAX_OWNERS, PER_OWNER = arguments()


def contract(k: int, owners: int) -> bool:
    """
    pre: 1 <= k <= MAX_K
    pre: 1 <= owners <= MAX_OWNERS
    post: __return__
    """
    per = PER_OWNER(k, owners)
    # With symbolic sizes in the loops, CrossHair gives no verdict even on a handful of sizes. So it picks one a path.
    k, owners, per = realize(k), realize(owners), realize(per)
    with NoTracing():
        return holds(k, owners, lambda k, owners: per)


if __name__ == "__main__":
    patient = AnalysisOptionSet(per_condition_timeout=1e6, per_path_timeout=1e3, report_all=True)
    (message,) = run_checkables(analyze_function(contract, patient))
    print(message.message)
    sys.exit({MessageType.CONFIRMED: 0, MessageType.POST_FAIL: 1}.get(message.state, 3))
