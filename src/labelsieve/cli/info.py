import json
from pathlib import Path
from typing import Annotated, Any

from typer import Argument

from labelsieve.cli import options
from labelsieve.cli.data_options import reads_data


@reads_data
def info(
    file: Annotated[Path, Argument(metavar="DATA|MODEL", help="A data file or a model file.")],
    as_json: options.AsJson = False,
    *,
    reading: dict[str, Any],
) -> None:
    """Say what a file holds."""
    from labelsieve.io import load_dataset, summary
    from labelsieve.model_file import is_model_file, load_model

    if is_model_file(file):
        facts = summary.describe_model(load_model(file))
    else:
        facts = summary.describe_dataset(load_dataset(file, **reading))
    print(json.dumps(facts, indent=2) if as_json else summary.format_facts(facts))
