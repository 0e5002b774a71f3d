from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from labelsieve.cli import options
from labelsieve.cli.data_options import reads_data
from labelsieve.errors import InputError

_TOP = Option("--top", metavar="K", min=1, help="Give each row its best K tags.")
_THRESHOLD = Option("--threshold", metavar="T", help="Give the tags that score above T.")
_SCORES = Option("--scores", help="Add each tag's score: its probability, if the method has one.")


@reads_data
def predict(
    model: Annotated[Path, Argument(metavar="MODEL", help="A file that `train` wrote.")],
    data: options.DataPath,
    output: options.Output = None,
    top: Annotated[int | None, _TOP] = None,
    threshold: Annotated[float | None, _THRESHOLD] = None,
    scores: Annotated[bool, _SCORES] = False,
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
    *,
    reading: dict[str, Any],
) -> None:
    """Tag new rows."""
    from labelsieve import io
    from labelsieve.model_file import is_model_file, load_model

    io.check_table_output(output, [model, data])
    if output and output.exists():
        from labelsieve.auditing import protect_verdicts

        protect_verdicts(output)
    if model.exists() and data.is_file() and is_model_file(data) and not is_model_file(model):
        raise InputError(f"the model comes first: labelsieve predict {data} {model}")
    tagger = load_model(model)
    if "n_jobs" in tagger.get_params(deep=False):
        tagger.set_params(n_jobs=jobs)
    keywords: dict[str, Any] = {"top": top, "threshold": threshold, "scores": scores, **reading}
    if scheduler is None:
        io.write_table(io.predict_file(tagger, data, **keywords), output)
        return
    from labelsieve import distributed

    with distributed.connect(scheduler) as client:
        io.write_table(distributed.predict(tagger, data, client, **keywords), output)
