"""An audit in words, for a terminal and for a notebook, and as plain values."""

from html import escape
from typing import Any

import numpy as np
import polars as pl

from labelsieve.reporting import printable

N_LISTED = 10

_N_NAMED = 3
_NEXT_ROWS = 100


def sentences(result: Any) -> list[str]:
    """How many tags are wrong or missing, how surely, which are worst, and what to do next."""
    lines = _counts(result) if np.isfinite(result.n_wrong.value) else _unknown(result)
    worst = _worst_tags(result).filter(pl.col("wrong").fill_nan(0) >= 0.5).head(_N_NAMED)
    if named := [f"{t['tag']!r} ({t['wrong']:,.0f} of {t['given']:,})" for t in worst.to_dicts()]:
        lines.append(f"Most often wrong: {', '.join(named)}.")
    pairs = result.confusions().head(_N_NAMED).select("tag", "beside").rows()
    if named := [f"{tag!r} is wrongly given beside {beside!r}" for tag, beside in pairs]:
        lines.append(f"Confused: {'; '.join(named)}.")
    sources = result.by_source().drop_nans("precision").sort("precision_high", maintain_order=True)
    if len(sources) > 1 and sources["precision"].min() < 0.995:
        worst = sources.head(min(_N_NAMED, len(sources) // 2)).to_dicts()
        named = [f"{own['source']!r} ({own['precision']:.0%})" for own in worst]
        lines.append(f"Sources with the smallest share of right tags: {', '.join(named)}.")
    if n_broken := result.broken_rules()["row"].n_unique():
        lines.append(f"Rows that break a rule between tags: {n_broken:,}.")
    if result.n_checked and result.n_left >= 0.5 and len(rows := result.rows_to_check(_NEXT_ROWS)):
        kind = "error" if np.isfinite(result.n_missing.value) else "wrong tag"
        lines.append(
            f"About {_so_many(result.n_left, kind)} still unchecked. The next {len(rows):,} rows "
            f"that `review` picks should fix about {result.expected_errors(rows):,.0f}."
        )
    return lines


def _so_many(count: float, noun: str) -> str:
    return f"1 {noun} is" if round(count) == 1 else f"{count:,.0f} {noun}s are"


def _unknown(result: Any) -> list[str]:
    n_rows, (_, low, _) = min(_NEXT_ROWS, result.n_rows), result.n_wrong
    lines = [
        f"Check {n_rows} rows that `review` picks, and audit again with the verdicts: that settles "
        "how many tags are wrong or missing."
    ]
    if result.n_checked:
        lines.append(
            f"The {result.n_checked:,} verdicts ({low:,.0f} wrong) are too few, or are not on "
            "every tag of their rows, so they correct their own tags but are no sample of the rest."
        )
    how = ", by the sources' votes" if result.n_voted > result.n_given / 2 else ""
    return [*lines, f"Until then, the {result.n_given:,} given tags are only ranked{how}."]


def _counts(result: Any) -> list[str]:
    n_given, (wrong, low, high), missing = result.n_given, result.n_wrong, result.n_missing
    if result.n_checked == n_given:
        lines = [f"All {n_given:,} given tags are checked, and {wrong:,.0f} are wrong."]
    else:
        lines = [f"About {wrong:,.0f} of {n_given:,} given tags ({wrong / n_given:.0%}) are wrong."]
        lines.append(
            f"Going by {result.n_checked:,} verdicts on {result.n_checked_rows:,} rows, the 95% "
            f"interval is {low:,.0f} to {high:,.0f}."
            if result.n_checked
            else "That follows from the number of tags that you expect."
        )
    if np.isfinite(missing.value):
        span = f" ({missing.low:,.0f} to {missing.high:,.0f})" * (missing.low < missing.high)
        return [*lines, f"About {_so_many(missing.value, 'true tag')} missing{span}."]
    return [*lines, "To count the missing tags, check whole rows that `review` picks."]


def as_dict(result: Any) -> dict[str, Any]:
    """The counts, the tables by tag and by source, the confused pairs and the sentences."""
    counts = ("n_rows", "n_given", "n_checked", "n_checked_rows")
    estimates = {
        name: {
            end: None if np.isnan(own) else own
            for end, own in getattr(result, name)._asdict().items()
        }
        for name in ("n_wrong", "n_missing")
    }
    tables = {
        "by_tag": result.by_tag(),
        "by_source": result.by_source(),
        "confusions": result.confusions(),
        "broken_rules": result.broken_rules(),
    }
    return {
        **{name: getattr(result, name) for name in counts},
        **estimates,
        **{name: table.fill_nan(None).to_dicts() for name, table in tables.items()},
        "summary": sentences(result),
    }


def as_text(result: Any) -> str:
    """The sentences, safe to print."""
    return "\n".join(map(printable, sentences(result)))


def as_html(result: Any, suspects: pl.DataFrame) -> str:
    """The sentences, the worst tags and the worst suspects, with all users' text escaped."""
    tag_rows = [
        [
            tag["tag"],
            f"{tag['given']:,}",
            f"{tag['doubt']:.2f}",
            f"{tag['wrong']:,.0f} ({tag['wrong_low']:,.0f} to {tag['wrong_high']:,.0f})"
            if np.isfinite(tag["wrong"])
            else "not known",
        ]
        for tag in _worst_tags(result).head(N_LISTED).to_dicts()
    ]
    suspect_rows = [
        [
            s["id"],
            s["tag"],
            f"{s['p_wrong']:.2f}",
            "" if s["similar_share"] is None else f"{s['similar_share']:.0%}",
            (s.get("text") or "")[:200],
        ]
        for s in suspects.to_dicts()
    ]
    text_title = "Text" if "text" in suspects.columns else ""
    # These classes keep a notebook from typesetting what lies between two dollar signs.
    return (
        '<div class="tex2jax_ignore mathjax_ignore">'
        + "".join(f"<p>{escape(line)}</p>" for line in sentences(result))
        + _table(["Tag", "Given", "Mean doubt", "Wrong"], tag_rows)
        + _table(["Id", "Tag", "Chance wrong", "Similar rows with it", text_title], suspect_rows)
        + "</div>"
    )


def _worst_tags(result: Any) -> pl.DataFrame:
    return result.by_tag().sort("wrong", "doubt", descending=True, maintain_order=True)


def _table(header: list[str], rows: list[list[str]]) -> str:
    def line(cells: list[str], element: str) -> str:
        start = f'<{element} style="text-align: left">'
        return "<tr>" + "".join(f"{start}{escape(cell)}</{element}>" for cell in cells) + "</tr>"

    body = "".join(line(row, "td") for row in rows)
    return f"<table><thead>{line(header, 'th')}</thead><tbody>{body}</tbody></table>"
