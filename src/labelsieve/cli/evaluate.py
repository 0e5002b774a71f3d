import json
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from labelsieve.cli import options
from labelsieve.cli.data_options import reads_data
from labelsieve.errors import InputError
from labelsieve.registry import DEFAULT_METHOD
from labelsieve.runtime.atomic import check_output, write_text

TestFile = Annotated[
    Path | None, Option("--test", metavar="FILE", help="Train on all of DATA and score this file.")
]
Gold = Annotated[
    Path | None,
    Option(
        "--gold", metavar="FILE", help="Score the rows whose ids and true tags are in this file."
    ),
]
Clean = Annotated[bool, Option("--clean", help="The file's tags are right: score against them.")]
Candidates = Annotated[
    int | None,
    Option(
        "--candidates", metavar="K", help="Take the tags as true; add false ones up to K a row."
    ),
]
FalseRates = Annotated[
    str | None,
    Option(
        "--false-rates",
        metavar="R|LOW,HIGH",
        help="Take the tags as true; add each tag falsely at this rate, or one from this range.",
    ),
]
Folds = Annotated[
    int | None,
    Option("--folds", metavar="N", min=2, help="How many folds. Default: 10, or fewer if vast."),
]
TestEmbeddings = Annotated[
    Path | None, Option("--test-embeddings", metavar="FILE", help="--embeddings, for --test.")
]
ByTag = Annotated[
    bool, Option("--by-tag", help="Add each tag's support, precision, recall and threshold.")
]


@reads_data
def evaluate(
    data: options.DataPath,
    method: options.Method = DEFAULT_METHOD,
    settings: options.Settings = None,
    folds: Folds = None,
    stratify: options.Stratify = False,
    test: TestFile = None,
    test_embeddings: TestEmbeddings = None,
    gold: Gold = None,
    clean: Clean = False,
    candidates: Candidates = None,
    false_rates: FalseRates = None,
    verified: options.Verified = None,
    fair_threshold: options.FairThreshold = False,
    by_tag: ByTag = False,
    as_json: options.AsJson = False,
    output: options.Output = None,
    seed: options.Seed = 0,
    jobs: options.Jobs = None,
    *,
    reading: dict[str, Any],
) -> None:
    """Cross-validate a method."""
    if output:
        check_output(output, [data, test, test_embeddings, gold, *(verified or ())])
    rates = options.parse_rates(false_rates)
    if test and test.exists() and data.exists() and test.samefile(data):
        raise InputError(f"{test} is also the training data; leave --test out to cross-validate")
    if bool(test_embeddings) != bool(test and reading.get("embeddings")):
        raise InputError("--test, --embeddings and --test-embeddings go together")
    from labelsieve import auditing, evaluation, io

    if output:
        auditing.protect_verdicts(output)
    model = options.tunable_method(method, settings)
    dataset = io.load_dataset(data, **reading)
    # Votes, embeddings and the columns that go with them belong to the training rows.
    own = reading | dict.fromkeys(["votes", "source", "confidence"])
    own["embeddings"] = test_embeddings
    held_out = io.load_dataset(test, like=dataset, **own) if test else None
    is_known = gold or clean or candidates or rates or (held_out or dataset).true_tags is not None
    if by_tag and not (is_known or (verified and not test)):
        truth = "true tags (--truth or --clean)" if test else evaluation.result.NO_TRUTH
        raise InputError(f"--by-tag needs {truth}")
    result = evaluation.evaluate(
        model,
        dataset,
        gold=gold,
        clean=clean,
        candidates=candidates,
        false_rates=rates,
        verified=verified,
        folds=folds,
        stratify=stratify,
        test=held_out,
        fair_threshold=fair_threshold,
        random_state=seed,
        n_jobs=jobs,
    )
    suffix = output.suffix.lower() if output else ""
    if suffix in (".csv", ".tsv", ".xlsx") and not as_json:
        io.write_table(result.by_tag() if by_tag else result.to_frame(), output)
        return
    is_json = as_json or suffix == ".json"
    text = json.dumps(result.to_dict(by_tag), indent=2) if is_json else result.to_text(by_tag)
    if output is None:
        print(text)
    else:
        write_text(output, text + "\n")
