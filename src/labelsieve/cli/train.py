from pathlib import Path
from typing import Annotated, Any

from typer import Option

from labelsieve.cli import options
from labelsieve.cli.data_options import reads_data
from labelsieve.errors import InputError
from labelsieve.registry import DEFAULT_METHOD, make_method
from labelsieve.reporting import note
from labelsieve.runtime.atomic import check_output

Precision = Annotated[
    float | None,
    Option(
        "--precision", metavar="P", help="Give each tag a threshold at which this share is right."
    ),
]
Clean = Annotated[bool, Option("--clean", help="The file's tags are right: take them as true.")]


@reads_data
def train(
    data: options.DataPath,
    output: Annotated[Path, Option("--output", "-o", metavar="MODEL", help="The file to write.")],
    method: options.Method = DEFAULT_METHOD,
    settings: options.Settings = None,
    verified: options.Verified = None,
    precision: Precision = None,
    clean: Clean = False,
    rules: options.Rules = None,
    seed: options.Seed = 0,
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
    *,
    reading: dict[str, Any],
) -> None:
    """Learn a tagger from badly tagged rows."""
    check_output(output, [data, rules, *(verified or ())])
    from labelsieve.io import load_dataset, read_rules
    from labelsieve.model_file import is_model_file, save_model

    if output.is_file() and output.stat().st_size and not is_model_file(output):
        raise InputError(f"{output} exists and is not a model; write to another file")
    wishes = [f"precision={precision}"] * (precision is not None) + ["clean=true"] * clean
    chosen = options.parse_settings([*(settings or ()), *wishes])
    model = make_method(method, chosen, random_state=seed, n_jobs=jobs)
    if scheduler is not None:
        from labelsieve import distributed

        with distributed.connect(scheduler) as client:
            distributed.train(model, data, client, verified=verified, **reading)
        save_model(model.obey(rules), output)
        note(f"Trained {type(model).__name__} on the cluster and wrote {output}")
        return
    dataset = load_dataset(data, **reading)
    if rules:
        # A fault in them should not wait for the fit.
        read_rules(rules, dataset.tag_names, dataset.layout.tag_map)
    save_model(model.fit_dataset(dataset, verified).obey(rules), output)
    note(f"Trained {type(model).__name__} on {dataset.X.shape[0]:,} rows and wrote {output}")
