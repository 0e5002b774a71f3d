"""Which suspects a page holds."""

import numpy as np
import polars as pl

from labelsieve.auditing import AuditResult

_ROWS_EACH = 10


def worst_rows(result: AuditResult, n: int, pairs: pl.DataFrame) -> np.ndarray:
    """The `n` rows with the worst unchecked tags, then up to `n // 2` more.

    These are the worst few of each tag and of each of `pairs`, so that following one of them from
    the top of the page does not lead to an empty list.
    """
    rows, tags = np.nonzero(result.given & ~result.checked)
    cells = pl.DataFrame({"row": rows, "tag": tags, "chance": result.p_wrong[rows, tags]})
    cells = cells.sort("chance", descending=True, maintain_order=True)
    worst = cells["row"].unique(maintain_order=True).head(n)

    extra = [cells.with_columns(rank=pl.int_range(pl.len()).over("tag"))]
    for tag, beside in pairs.select("tag", "beside").rows():
        own = cells.filter(tag=result.tag_names.index(tag))
        own = own.filter(result.given[own["row"].to_numpy(), result.tag_names.index(beside)])
        extra.append(own.with_columns(rank=pl.int_range(pl.len())))
    # Tags and pairs take turns, so that each has a row before any has two.
    turns = pl.concat(extra).filter(pl.col("rank") < _ROWS_EACH).sort("rank", maintain_order=True)
    held = pl.concat([worst, turns["row"]]).unique(maintain_order=True)
    return held.head(n + n // 2).to_numpy()
