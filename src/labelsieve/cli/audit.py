from pathlib import Path
from typing import Annotated, Any

from typer import Option

from labelsieve.atomic import check_output
from labelsieve.cli import options
from labelsieve.cli.data_options import reads_data
from labelsieve.errors import InputError
from labelsieve.registry import make_method
from labelsieve.reporting import note

Cleaned = Annotated[
    Path | None,
    Option("--cleaned", metavar="FILE", help="Write a copy of DATA without the wrong tags."),
]
Page = Annotated[
    Path | None,
    Option(
        "--report", metavar="PAGE.html", help="Write a page for seeing and marking the suspects."
    ),
]
Threshold = Annotated[
    float,
    Option(
        "--threshold",
        metavar="P",
        min=0,
        max=1,
        help="--cleaned drops tags with p_wrong above this.",
    ),
]
Top = Annotated[int | None, Option("--top", metavar="N", min=1, help="List only the worst N tags.")]
Evidence = Annotated[
    int, Option("--evidence", metavar="N", min=0, help="Find similar rows for the worst N tags.")
]


@reads_data
def audit(
    data: options.DataPath,
    output: options.Output = None,
    verified: options.Verified = None,
    cleaned: Cleaned = None,
    page: Page = None,
    threshold: Threshold = 0.5,
    top: Top = None,
    evidence: Evidence = 1000,
    settings: options.Settings = None,
    seed: options.Seed = 0,
    jobs: options.Jobs = None,
    *,
    reading: dict[str, Any],
) -> None:
    """Find the tags that are probably wrong, worst first."""
    outputs = [path for path in (output, cleaned, page) if path]
    for path in outputs:
        check_output(path, [data, verified])
    if len({path.resolve() for path in outputs}) < len(outputs):
        raise InputError("two of the outputs are the same file")
    from labelsieve import auditing, io, report

    io.check_table_output(output)
    if page:
        report.check_page_path(page)
    for path in outputs:
        auditing.protect_verdicts(path)
    model = make_method("sieve", options.parse_settings(settings), random_state=seed, n_jobs=jobs)
    dataset = io.load_dataset(data, **reading)
    if cleaned:
        io.check_cleaned_output(dataset, cleaned)
    result = auditing.audit(dataset, verified=verified, **model.get_params())
    if cleaned:
        kept = result.cleaned(threshold)
        io.write_cleaned(dataset, kept, cleaned)
        note(f"Wrote {cleaned} without {(kept < dataset.Y).sum():,} of the {result.n_given:,} tags")
    if page:
        report.write_page(result, page, random_state=seed)
        note(f"Wrote {page}; open it in a browser")
    io.write_table(result.suspects(top, evidence=evidence, decimals=6), output)
    for line in result.summary():
        note(line)
