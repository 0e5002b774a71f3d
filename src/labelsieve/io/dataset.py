"""What a loaded file holds, and the record of how it was read."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal, TypeAlias, get_args

import numpy as np

from labelsieve.encoders import EncoderRecord
from labelsieve.storable import Storable

Kind: TypeAlias = Literal["number", "category", "text", "vector"]
KINDS: tuple[Kind, ...] = get_args(Kind)


@dataclass
class Layout(Storable):
    """How a file's columns were read. A model keeps it, to read later files the same way.

    Attributes
    ----------
    features : dict
        The kind of each feature column, in order. Empty where columns have no names.
    id, group : str or None
        The columns that had these roles.
    tags, truth : list of str
        The columns that held the candidate and the true tags.
    tag_separator : str or None
        What stood between the tag names of a cell. None where each tag had a column of its own.
    decimal : str or None
        The decimal mark, if the file showed one.
    units : dict
        The unit that was typed beside each number of a column.
    widths : dict
        The length of the lists in each vector column.
    first_index : int or None
        For LIBSVM text, whether features count from 0 or 1.
    encoders : dict
        The pretrained encoder of each vector column that the file held as text or image paths.
    """

    features: dict[str, Kind] = field(default_factory=dict)
    id: str | None = None
    group: str | None = None
    tags: list[str] = field(default_factory=list)
    truth: list[str] = field(default_factory=list)
    tag_separator: str | None = None
    decimal: str | None = None
    units: dict[str, str] = field(default_factory=dict)
    widths: dict[str, int] = field(default_factory=dict)
    first_index: int | None = None
    encoders: dict[str, EncoderRecord] = field(default_factory=dict)

    def columns_of(self, kind: Kind) -> list[str]:
        """The feature columns of one kind."""
        return [name for name, own in self.features.items() if own == kind]

    def written_as(self, kind: str) -> list[str]:
        """The columns that the file holds as one of `KINDS` or as "image", before any encoder."""
        kinds = self.features | {name: record.takes for name, record in self.encoders.items()}
        return [name for name, own in kinds.items() if own == kind]


@dataclass
class Source:
    """Where in its file each row's tags lie, so that a copy can differ in nothing else.

    `rows` holds line numbers for text, row numbers for a sheet and positions otherwise, all
    counted from 1. For each of `Layout.tags`, `tag_columns` holds its position from 0, `tag_cells`
    its cells in a table, and `transposed` whether it is a tags × rows matrix.
    `is_aligned` says that the tags were put in a model's order, and are no longer the file's.
    """

    path: Path
    rows: np.ndarray
    tag_columns: list[int] = field(default_factory=list)
    encoding: str | None = None
    separator: str | None = None
    sheet: str | None = None
    tag_cells: Any = None
    transposed: list[bool] = field(default_factory=list)
    modified: int = 0
    is_aligned: bool = False

    def __post_init__(self) -> None:
        self.modified = self.modified or self.path.stat().st_mtime_ns

    def take(self, rows: np.ndarray) -> "Source":
        """The origin of some of the rows."""
        cells = None if self.tag_cells is None else self.tag_cells[rows]
        return replace(self, rows=self.rows[rows], tag_cells=cells)


@dataclass(eq=False, repr=False)
class Dataset:
    """Rows with their features and tags.

    Attributes
    ----------
    X : array, CSR matrix or polars frame of shape (rows, features)
        A matrix if every feature is a number, or a list of them, and none is missing. Otherwise
        a frame of the feature columns, which every estimator encodes as part of `fit`.
    Y : int32 array of shape (rows, tags)
        The tags as given, 0 or 1.
    truth : int32 array of shape (rows, tags), or None
        The true tags, if the file has them beside the given ones.
    tag_names : list of str
    ids : array of str
        The id column, or else each row's number, counted from 1.
    layout : Layout
    groups : array of str, or None
        The column that was named as `group`.
    unseen_tags : dict
        For a file read `like` a model: the number of rows with each tag that the model lacks.
    originals : polars frame or None
        The texts and absolute image paths whose embeddings are in `X`.
    """

    X: Any
    Y: np.ndarray
    truth: np.ndarray | None
    tag_names: list[str]
    ids: np.ndarray
    layout: Layout = field(default_factory=Layout)
    groups: np.ndarray | None = None
    source: Source | None = None
    unseen_tags: dict[str, int] = field(default_factory=dict)
    originals: Any = None

    def __len__(self) -> int:
        return len(self.ids)

    def __repr__(self) -> str:
        truth = "" if self.truth is None else ", with truth"
        sizes = f"{len(self)} rows, {self.X.shape[1]} features, {self.Y.shape[1]} tags"
        return f"<Dataset: {sizes}{truth}>"

    @property
    def path(self) -> Path | None:
        """The file that was read."""
        return None if self.source is None else self.source.path

    @property
    def texts(self) -> list[str] | None:
        """Each row's text columns, joined, for showing to people. None if there are none."""
        columns = [self.X[name].to_list() for name in self.layout.columns_of("text")]
        columns += [column.to_list() for column in self._originals("text")]
        if not columns:
            return None
        return [" / ".join(filter(None, cells)) for cells in zip(*columns, strict=True)]

    @property
    def images(self) -> list[Path | None] | None:
        """Each row's first image, as an absolute path. None if there is no image column."""
        if not (columns := self._originals("image")):
            return None
        return [next(map(Path, filter(None, cells)), None) for cells in zip(*columns, strict=True)]

    def _originals(self, takes: str) -> list[Any]:
        kept = [] if self.originals is None else self.originals
        return [column for column in kept if column.name in self.layout.written_as(takes)]

    def take(self, rows: Any) -> "Dataset":
        """The rows picked by positions, a slice or a boolean mask."""
        rows = np.arange(len(self))[rows]
        return replace(
            self,
            X=getattr(self.X, "iloc", self.X)[rows],
            Y=self.Y[rows],
            truth=None if self.truth is None else self.truth[rows],
            ids=self.ids[rows],
            groups=None if self.groups is None else self.groups[rows],
            source=self.source and self.source.take(rows),
            originals=None if self.originals is None else self.originals[rows],
        )


def row_numbers(n_rows: int, first: int = 1) -> np.ndarray:
    """The ids of rows that have none."""
    return np.array(list(map(str, range(first, first + n_rows))), dtype=object)
