"""An evaluation loss is averaged over the ranks that saw data. A rank with few samples then counts as much as any."""

import dpverify as dv


@dv.mean
def faulty(sums, counts):
    losses = [loss[0] / seen[0] for loss, seen in zip(sums, counts, strict=True) if seen[0] > 0]
    return sum(losses) / len(losses)


@dv.mean(over={"microbatches": "1..4"})
def mended(sums, counts):
    return sum(sum(row) for row in sums) / sum(sum(row) for row in counts)
