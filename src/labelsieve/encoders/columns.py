"""A table's text and image columns: which encoder each gets, and their embeddings."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from labelsieve.encoders.encoder import DEFAULT_IMAGE_ENCODER, Encoder
from labelsieve.encoders.repository import EncoderRecord
from labelsieve.errors import InputError, quoted
from labelsieve.io.names import require_columns
from labelsieve.io.table import Table, as_text, is_list

if TYPE_CHECKING:
    from labelsieve.io.dataset import Layout

# A network is loaded once, however many batches or calls of `predict` follow.
_encoder_of = lru_cache(maxsize=2)(Encoder)


def named_encoders(choice: Any) -> dict[str, EncoderRecord]:
    """The user's encoders, by what each takes."""
    names = [choice] if isinstance(choice, str | PathLike | Encoder) else choice or []
    records: dict[str, EncoderRecord] = {}
    for name in names:
        record = (name if isinstance(name, Encoder) else Encoder(name)).record
        if records.setdefault(record.takes, record) != record:
            both = quoted([records[record.takes].name, record.name])
            raise InputError(f"{both} are both {record.takes} encoders; choose one")
    return records


def assign_encoders(
    layout: "Layout",
    images: Sequence[str],
    records: dict[str, EncoderRecord],
    note: Callable[[str], None],
) -> None:
    """Enter an encoder for each image column, and for each text column if one was named."""
    if "image" in records and not images:
        raise InputError(_unused(records["image"], "--image"))
    if "text" in records and not layout.columns_of("text"):
        raise InputError(_unused(records["text"], "--text"))
    if images and "image" not in records:
        note(f"images are encoded by {DEFAULT_IMAGE_ENCODER}; --encoder names another")
        records = records | {"image": Encoder(DEFAULT_IMAGE_ENCODER).record}
    for name, kind in layout.features.items():
        if record := records.get("image" if name in images else kind):
            layout.features[name], layout.encoders[name] = "vector", record


def relocated(
    trained: dict[str, EncoderRecord], records: dict[str, EncoderRecord]
) -> dict[str, EncoderRecord]:
    """Training's encoders. One that the user names again must be a copy, wherever it lies."""
    for record in records.values():
        if record.fingerprint not in (own.fingerprint for own in trained.values()):
            used = " and ".join(dict.fromkeys(map(str, trained.values()))) or "no encoder"
            raise InputError(
                f"training used {used}, and the files of {record} differ; "
                "leave --encoder out, or train again"
            )
    return {name: records.get(record.takes, record) for name, record in trained.items()}


def prepare_columns(
    table: Table, layout: "Layout", folder: Path, n_jobs: int | None
) -> dict[str, tuple[list[Any], list[bytes | None]]]:
    """Check every column that has an encoder, unless it holds embeddings already."""
    found, prepared = require_columns(layout.features, table.frame.columns), {}
    for name, record in layout.encoders.items():
        column = table.frame[found[name]]
        if not (is_list(column) and column.dtype.inner.is_float()):  # type: ignore[attr-defined]
            place = partial(table.place, column=column.name)
            cells = as_text(column).to_list()
            prepared[name] = _encoder_of(record).prepare(cells, folder, n_jobs, place)
    return prepared


def encode_columns(
    table: Table, layout: "Layout", folder: Path, n_jobs: int | None
) -> tuple[Table, pl.DataFrame]:
    """The table with embeddings in place of texts and paths, and those texts and absolute paths.

    An empty cell becomes a missing value, which a model fills as it does any other.
    """
    found, embedded, originals = require_columns(layout.features, table.frame.columns), [], []
    for name, (items, keys) in prepare_columns(table, layout, folder, n_jobs).items():
        vectors = _encoder_of(layout.encoders[name]).embed(items, keys, n_jobs)
        vectors[[key is None for key in keys]] = float("nan")
        embedded.append(pl.Series(found[name], vectors))
        originals.append(pl.Series(name, [item and str(item) for item in items], pl.String))
    return replace(table, frame=table.frame.with_columns(embedded)), pl.DataFrame(originals)


def _unused(record: EncoderRecord, option: str) -> str:
    return f"{record.name} encodes {record.takes}, and no column holds any; name one with {option}"
