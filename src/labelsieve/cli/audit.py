import json
import math
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from labelsieve.cli import options
from labelsieve.cli.data_options import reads_data
from labelsieve.errors import InputError
from labelsieve.registry import make_method
from labelsieve.reporting import note
from labelsieve.runtime.atomic import check_output

Cleaned = Annotated[
    Path | None,
    Option("--cleaned", metavar="FILE", help="Write a copy of DATA with better tags."),
]
Page = Annotated[
    Path | None,
    Option(
        "--report", metavar="PAGE.html", help="Write a page for seeing and marking the suspects."
    ),
]
Threshold = Annotated[
    float | None,
    Option(
        "--threshold",
        metavar="P",
        min=0,
        max=1,
        help="--cleaned drops the tags with p_wrong above this, instead of seeking the best F1.",
    ),
]
Top = Annotated[int | None, Option("--top", metavar="N", min=1, help="List only the worst N tags.")]
Evidence = Annotated[
    int, Option("--evidence", metavar="N", min=0, help="Give reasons for the worst N tags.")
]
Missing = Annotated[
    Path | None, Option("--missing", metavar="FILE", help="Write the likeliest missing tags.")
]
Broken = Annotated[
    Path | None, Option("--broken", metavar="FILE", help="Write the rows that break --rules.")
]
RemoveOnly = Annotated[bool, Option("--remove-only", help="--cleaned adds no tags.")]
Summary = Annotated[
    bool, Option("--json", help="Write the summary to stdout as JSON, and the table only to -o.")
]


@reads_data
def audit(
    data: options.DataPath,
    output: options.Output = None,
    verified: options.Verified = None,
    cleaned: Cleaned = None,
    page: Page = None,
    missing: Missing = None,
    pred_probs: options.PredProbs = None,
    rules: options.Rules = None,
    broken: Broken = None,
    threshold: Threshold = None,
    remove_only: RemoveOnly = False,
    as_json: Summary = False,
    top: Top = None,
    evidence: Evidence = 1000,
    settings: options.Settings = None,
    seed: options.Seed = 0,
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
    *,
    reading: dict[str, Any],
) -> None:
    """Find the tags that are probably wrong or missing, worst first."""
    outputs = [path for path in (output, cleaned, page, missing, broken) if path]
    for path in outputs:
        check_output(path, [data, pred_probs, rules, *(verified or ())])
    if len({path.resolve() for path in outputs}) < len(outputs):
        raise InputError("two of the outputs are the same file")
    if broken and not rules:
        raise InputError("--broken lists the rows that break the rules, so it needs --rules")
    if page and scheduler:
        raise InputError("--report needs the rows on one machine; leave it or --scheduler out")
    from labelsieve import auditing, io, report

    for table in (output, missing, broken):
        io.check_table_output(table)
    if page:
        report.check_page_path(page)
    for path in outputs:
        auditing.protect_verdicts(path)
    model = make_method("sieve", options.parse_settings(settings), random_state=seed, n_jobs=jobs)
    known: dict[str, Any] = {"verified": verified, "pred_probs": pred_probs, "rules": rules}
    result: Any
    with options.client_of(scheduler) as client:
        if client is None:
            dataset = io.load_dataset(data, **reading)
            if cleaned:
                io.check_cleaned_output(dataset, cleaned)
            result = auditing.audit(dataset, **known, **model.get_params())
        else:
            from labelsieve import distributed
            from labelsieve.io.cleaned import check_folder_output

            if cleaned:
                check_folder_output(data, cleaned)
            result = distributed.audit(
                data, client, **known, settings=model.get_params(), **reading
            )
        if cleaned:
            result.write_cleaned(cleaned, threshold, add=not remove_only)
            note(f"Wrote {cleaned}. {result.changes(threshold, add=not remove_only)}")
            if threshold is None and math.isnan(result.n_wrong.value) and not result.n_voted:
                note("That does not mean that the rest are right: no tag is changed on a guess.")
        if page:
            report.write_page(result, page, random_state=seed)
            note(f"Wrote {page}; open it in a browser")
        if missing:
            io.write_table(result.missing(top or 1000, evidence=evidence, decimals=6), missing)
        if broken:
            io.write_table(result.broken_rules(), broken)
        if output or not as_json:
            io.write_table(result.suspects(top, evidence=evidence, decimals=6), output)
        if as_json:
            print(json.dumps(result.to_dict(), indent=2))
        for line in result.summary():
            note(line)
