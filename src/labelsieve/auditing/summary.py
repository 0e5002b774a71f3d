"""An audit in words, for a terminal and for a notebook."""

from html import escape
from typing import TYPE_CHECKING

import polars as pl

from labelsieve.reporting import printable

if TYPE_CHECKING:
    from labelsieve.auditing.findings import Findings
    from labelsieve.auditing.result import AuditResult

_N_NAMED = 3
_N_LISTED = 10
_ENOUGH_ROWS = 100
_WIDE_SHARE = 0.2


def sentences(result: "Findings") -> list[str]:
    """How many tags are wrong, how surely, which are worst, and what to do next."""
    n_given, (wrong, low, high) = result.n_given, result.n_wrong
    n_rows = result.n_checked_rows
    if result.n_checked == n_given:
        lines = [f"All {n_given:,} given tags are checked, and {wrong:,.0f} are wrong."]
    else:
        lines = [
            f"About {wrong:,.0f} of {n_given:,} given tags ({wrong / n_given:.0%}) look wrong."
        ]
        lines.append(
            f"Going by {result.n_checked:,} verdicts on {n_rows:,} rows, the 95% interval is "
            f"{low:,.0f} to {high:,.0f}."
            if result.n_checked
            else "No tag has been checked, so that is a guess, and often too low: anything from "
            f"none to {high:,.0f} would fit the data, if every row has a right tag. The order of "
            "the suspects is surer."
        )
    worst = _worst_tags(result).filter(pl.col("wrong") >= 0.5).head(_N_NAMED).iter_rows(named=True)
    if named := [f"{t['tag']!r} ({t['wrong']:,.0f} of {t['given']:,})" for t in worst]:
        lines.append(f"Most often wrong: {', '.join(named)}.")
    pairs = result.confusions().head(_N_NAMED).select("tag", "beside").rows()
    if named := [f"{tag!r} on rows of {beside!r}" for tag, beside in pairs]:
        lines.append(f"Confused: {', '.join(named)}.")
    if not result.n_checked or high - low > _WIDE_SHARE * n_given:
        lines.append(
            f"Next, check about {min(_ENOUGH_ROWS, result.n_rows)} rows that `review` picks, "
            "and audit again with the verdicts."
        )
    return lines


def as_text(result: "Findings") -> str:
    """The sentences, safe to print."""
    return "\n".join(map(printable, sentences(result)))


def as_html(result: "AuditResult") -> str:
    """The sentences, the worst tags and the worst suspects, with all users' text escaped."""
    tags = _worst_tags(result).head(_N_LISTED).iter_rows(named=True)
    tag_rows = [
        [
            tag["tag"],
            f"{tag['given']:,}",
            f"{tag['wrong']:,.0f} ({tag['share_wrong']:.0%})",
            f"{tag['wrong_low']:,.0f} to {tag['wrong_high']:,.0f}",
        ]
        for tag in tags
    ]
    suspects = result.suspects(_N_LISTED, checked=False)
    suspect_rows = [
        [
            s["id"],
            s["tag"],
            f"{s['p_wrong']:.2f}",
            "" if s["similar_share"] is None else f"{s['similar_share']:.0%}",
            (s.get("text") or "")[:200],
        ]
        for s in suspects.iter_rows(named=True)
    ]
    text_title = "Text" if "text" in suspects.columns else ""
    # These classes keep a notebook from typesetting what lies between two dollar signs.
    return (
        '<div class="tex2jax_ignore mathjax_ignore">'
        + "".join(f"<p>{escape(line)}</p>" for line in sentences(result))
        + _table(
            ["Tag", "Given", "Wrong", "95% interval" if result.n_checked else "Limits"], tag_rows
        )
        + _table(["Id", "Tag", "Chance wrong", "Similar rows with it", text_title], suspect_rows)
        + "</div>"
    )


def _worst_tags(result: "Findings") -> pl.DataFrame:
    return result.by_tag().sort("wrong", descending=True, maintain_order=True)


def _table(header: list[str], rows: list[list[str]]) -> str:
    def line(cells: list[str], element: str) -> str:
        start = f'<{element} style="text-align: left">'
        return "<tr>" + "".join(f"{start}{escape(cell)}</{element}>" for cell in cells) + "</tr>"

    body = "".join(line(row, "td") for row in rows)
    return f"<table><thead>{line(header, 'th')}</thead><tbody>{body}</tbody></table>"
