"""ARFF, dense or sparse, with its tags named by a Mulan XML file or by MEKA's `-C n`."""

import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import arff
import numpy as np
from scipy import sparse

from labelsieve.errors import InputError, quoted
from labelsieve.io import names as naming
from labelsieve.io.dataset import Dataset, Kind, Layout, Source, row_numbers
from labelsieve.io.limits import MAX_COLUMNS, check_limit
from labelsieve.io.matrices import as_dense, checked_features, checked_tags
from labelsieve.io.options import Options
from labelsieve.io.streams import TextFile, first_line

_FLAGS = {"0": 0, "1": 1, "-1": -1, "+1": 1, "false": 0, "true": 1, "no": 0, "yes": 1}
_DATE_TYPE = re.compile(r"^(\s*@attribute\s+.*?\s)date(\s+(\".*\"|'.*'|\S+))?\s*$", re.I)


@dataclass
class _Contents:
    """All values as one matrix. A column that has `levels` holds positions in that list."""

    relation: str
    names: list[str]
    values: Any
    levels: dict[str, list[str]]
    strings: list[str]
    dates: list[str]
    lines: np.ndarray

    def __post_init__(self) -> None:
        self.position = {name: at for at, name in enumerate(self.names)}

    def matrix(self, names: list[str]) -> Any:
        picked = self.values[:, [self.position[name] for name in names]]
        return picked if sparse.issparse(picked) else np.ascontiguousarray(picked)

    def cells(self, name: str) -> list[str | None]:
        column, levels = as_dense(self.matrix([name])).ravel(), self.levels.get(name)
        return [
            None if value != value else levels[int(value)] if levels else f"{value:.17g}"
            for value in column.tolist()
        ]

    def place(self, names: list[str]) -> Any:
        return lambda row, column: f"line {self.lines[row]}, attribute {names[column]!r}"


def read_arff(path: Path, options: Options) -> Dataset:
    """Read an ARFF file. `tags` may also be an XML file, or a count as MEKA writes it."""
    file = TextFile(path, options.encoding)
    contents = _parse(re.split(r"\r\n|\r|\n", file.read()))
    declared = _declared_tags(path, contents, options)
    named = replace(options, tags=None if declared else options.tags).named_columns(contents.names)
    tags = [name for name in declared or named["tags"] if name not in named["ignore"]]
    if not tags and not options.predicting:
        raise InputError(
            "nothing says which attributes are tags: put Mulan's XML file beside it, "
            "or give --tags a pattern, an XML file or a count (-6 for the last six)"
        )
    if named["truth"] and len(named["truth"]) != len(tags):
        raise InputError(f"it has {len(tags)} tags, but --truth picks {len(named['truth'])}")
    Y, truth = (_tag_matrix(contents, names, options) for names in (tags, named["truth"]))
    taken = {*tags, *named["truth"], *named["id"], *named["group"], *named["ignore"]}
    free = [name for name in contents.names if name not in taken]
    identifiers = [name for name in free if _identifies_rows(contents, name, named)]
    id_name = next(iter(named["id"] + identifiers), None)
    if left_out := identifiers + [name for name in free if name in contents.dates]:
        options.note(f"not features, as they are ids or dates: {quoted(left_out)}")
    X, kinds = _features(contents, [name for name in free if name not in left_out], named, options)
    group = next(iter(named["group"]), None)
    return Dataset(
        X,
        Y,
        truth if named["truth"] else None,
        tags,
        _ids(contents, id_name) if id_name else row_numbers(len(Y)),
        Layout(kinds, id_name, group, tags, named["truth"]),
        np.array([cell or "" for cell in contents.cells(group)], dtype=object) if group else None,
        Source(path, contents.lines, [contents.position[name] for name in tags], file.encoding),
    )


def _parse(lines: list[str]) -> _Contents:
    start = next((at for at, line in enumerate(lines) if line.strip().lower() == "@data"), None)
    if start is None:
        raise InputError("it has no @data line, so it is cut short or not an ARFF file")
    check_limit(sum(line.lstrip()[:1] == "@" for line in lines[:start]) - 1, MAX_COLUMNS, "columns")
    rows = [at for at in range(start + 1, len(lines)) if lines[at].strip()[:1] not in ("", "%")]
    if not rows:
        raise InputError("it has no rows")
    # liac-arff knows no dates, and wants a space after each keyword.
    plain = [re.sub(r"^\s*(@\w+)\s+", r"\1 ", line) for line in lines[:start]]
    header = [_DATE_TYPE.sub(r"\1string", line) for line in plain]
    is_date = [a != b for a, b in zip(plain, header, strict=True) if a[:10].lower() == "@attribute"]
    is_sparse = all(lines[at].lstrip().startswith("{") for at in rows)
    try:
        parsed = arff.ArffDecoder().decode(
            iter([*header, "@data", *(line.strip() for line in lines[start + 1 :])]),
            encode_nominal=True,
            return_type=arff.LOD if is_sparse else arff.DENSE,
        )
    except arff.ArffException as error:
        error.message = error.message.replace("%", "%%").replace("%%d", "%d", 1)
        raise InputError(first_line(error)) from error
    except (ValueError, IndexError, OverflowError) as error:
        raise InputError(f"it is not valid ARFF ({first_line(error)})") from error
    names = [re.sub(r"\\(.)", r"\1", name) for name, _ in parsed["attributes"]]
    types = dict(zip(names, (kind for _, kind in parsed["attributes"]), strict=True))
    levels = {name: kind for name, kind in types.items() if isinstance(kind, list)}
    strings = [name for name in names if types[name] == "STRING"]
    for name in strings:
        levels[name] = _number_strings(parsed["data"], names.index(name), is_sparse)
    values = _sparse_values(parsed["data"], len(names)) if is_sparse else None
    values = np.array(parsed["data"], dtype=float) if values is None else values
    dates = [name for name, date in zip(names, is_date, strict=True) if date]
    contents = _Contents(
        parsed["relation"], names, values, levels, strings, dates, np.array(rows) + 1
    )
    _decode_flags(contents)
    return contents


def _number_strings(rows: list[Any], column: int, is_sparse: bool) -> list[str]:
    """Replace a column's strings by their positions in the list that is returned."""
    position = {"": 0}
    for row in rows:
        if (cell := row.get(column) if is_sparse else row[column]) is not None:
            row[column] = position.setdefault(cell, len(position))
    return list(position)


def _sparse_values(rows: list[dict[int, Any]], width: int) -> Any:
    values = np.array([value for row in rows for value in row.values()], dtype=float)
    columns = np.array([column for row in rows for column in row], dtype=np.int32)
    starts = np.cumsum([0, *map(len, rows)]).astype(np.int32)
    return sparse.csr_array((values, columns, starts), (len(rows), width))


def _decode_flags(contents: _Contents) -> None:
    """Turn nominal columns such as {0,1}, {1,0} and {false,true} into the numbers they stand for."""
    changed = {}
    for name, levels in list(contents.levels.items()):
        meanings = [_FLAGS.get(str(level).lower()) for level in levels]
        if name not in contents.strings and len(levels) <= 2 and None not in meanings:
            del contents.levels[name]
            if meanings != list(range(len(levels))):
                changed[contents.position[name]] = np.array([*meanings, np.nan], dtype=float)
    is_sparse = sparse.issparse(contents.values)
    if not changed:
        return
    columns = list(changed)
    old = as_dense(contents.values[:, columns])
    new = np.column_stack(
        [changed[at][np.nan_to_num(old[:, k], nan=-1).astype(int)] for k, at in enumerate(columns)]
    )
    if not is_sparse:
        contents.values[:, columns] = new
        return
    # A sparse row leaves out the first declared value. A file that writes that value, and never
    # the other, was made by a program that leaves out zeros instead.
    written = contents.values[:, columns].tocoo()
    if not np.nansum(written.data) and written.nnz:
        kept = np.zeros_like(new)
        kept[written.coords] = new[written.coords]
        new = np.where(np.nanmin(new, axis=0) < 0, new, kept)
    others = np.setdiff1d(np.arange(len(contents.names)), columns)
    joined = sparse.hstack([contents.values[:, others], sparse.csr_array(new)], format="csr")
    contents.values = joined[:, np.argsort(np.r_[others, columns])]


def _declared_tags(path: Path, contents: _Contents, options: Options) -> list[str]:
    """The tags by an XML file or a count, in the order of the attributes."""
    choice = options.tags if isinstance(options.tags, str | int | Path) else None
    if options.tags and len(listed := [choice] if choice else list(options.tags)) == 1:
        choice = str(listed[0])
        if choice.lower().endswith(".xml"):
            return _xml_tags(Path(choice), contents.names)
        if re.fullmatch(r"-?\d+", choice) and choice not in contents.names:
            return _counted_tags(int(choice), contents.names)
    if options.tags:
        return []
    if known := naming.match_columns(options.tag_names or [], contents.names):
        return list(known.values())
    if options.layout is not None and options.layout.features:
        return []
    count = re.search(r"(?:^|[\s:])-[Cc]\s+(-?\d+)", contents.relation)
    xml = _find_xml(path)
    if xml is None:
        tags = _counted_tags(int(count[1]), contents.names) if count else []
        if count:
            options.note(f"tags: {len(tags)} attributes, by the header's -C {count[1]}")
        return tags
    tags = _xml_tags(xml, contents.names)
    options.note(f"tags: the {len(tags)} attributes in {xml.name}")
    if count and tags not in (contents.names[: int(count[1])], contents.names[int(count[1]) :]):
        options.note(f"the header's -C {count[1]} contradicts {xml.name}, and is set aside")
    return tags


def _find_xml(path: Path) -> Path | None:
    stem = path.name[: path.name.lower().rindex(".arff")]
    whole = re.sub(r"[-_.](train|test|valid|validation|val|dev)\w*$", "", stem, flags=re.I)
    options = (path.with_name(f"{name}.{end}") for name in (stem, whole) for end in ("xml", "XML"))
    return next((xml for xml in options if xml.is_file()), None)


def _xml_tags(xml: Path, attributes: list[str]) -> list[str]:
    try:
        nodes = ElementTree.parse(xml).iterfind(".//{*}label")
    except (ElementTree.ParseError, OSError) as error:
        raise InputError(f"cannot read {xml}: {first_line(error)}") from error
    labels = dict.fromkeys(re.sub(r"\\(['\"])", r"\1", node.get("name", "")) for node in nodes)
    if not labels:
        raise InputError(f"{xml} names no labels")
    if missing := labels.keys() - set(attributes):
        raise InputError(
            f"{xml.name} names labels that the header lacks: {quoted(sorted(missing))}"
        )
    return [name for name in attributes if name in labels]


def _counted_tags(count: int, attributes: list[str]) -> list[str]:
    if not 0 < abs(count) < len(attributes):
        raise InputError(f"{abs(count)} of its {len(attributes)} attributes cannot be the tags")
    return attributes[:count] if count > 0 else attributes[count:]


def _tag_matrix(contents: _Contents, names: list[str], options: Options) -> np.ndarray:
    for name in names:
        if name in contents.levels:
            raise InputError(f"the tag {name!r} holds {quoted(contents.levels[name])}, not 0 and 1")
    return checked_tags(contents.matrix(names), contents.place(names), options.predicting)


def _identifies_rows(contents: _Contents, name: str, named: dict[str, list[str]]) -> bool:
    if any(name in named[kind] for kind in ("text", "category", "number")):
        return False
    if name in contents.strings:
        if name in contents.dates or any(" " in cell for cell in contents.levels[name]):
            return False
    elif not naming.is_named(name, naming.ID_NAME, naming.KEY_NAME, naming.COUNTER_NAME):
        return False
    # In a bag of words, "id" and "index" are words like any other.
    return len(set(contents.cells(name))) == len(contents.lines) > 2


def _ids(contents: _Contents, name: str) -> np.ndarray:
    line_of: dict[str | None, int] = {}
    for cell, line in zip(contents.cells(name), contents.lines, strict=True):
        if not cell:
            raise InputError(f"line {line}: the id {name!r} is missing")
        if line_of.setdefault(cell, line) != line:
            raise InputError(f"the id {cell!r} is on both line {line_of[cell]} and line {line}")
    return np.array(list(line_of), dtype=object)


def _features(
    contents: _Contents, names: list[str], named: dict[str, list[str]], options: Options
) -> tuple[Any, dict[str, Kind]]:
    kinds: dict[str, Kind] = {name: _kind(contents, name, named) for name in names}
    found = {name: name for name in names}
    if options.layout is not None and options.layout.features:
        kinds = options.layout.features
        found = naming.require_columns(kinds, contents.names)
    numbers = [name for name, kind in kinds.items() if kind == "number"]
    sources = [found[name] for name in numbers]
    if nominal := [name for name in sources if name in contents.levels]:
        raise InputError(f"{quoted(nominal)} must be declared numeric to be read as numbers")
    if len(numbers) == len(kinds):
        X = checked_features(contents.matrix(sources), contents.place(sources), numbers)
        if sparse.issparse(X):
            X.eliminate_zeros()
            X.sort_indices()
        return X, kinds
    import polars as pl

    values = as_dense(contents.matrix(sources))
    if numbers:
        checked_features(values, contents.place(sources), numbers)
    columns = {name: pl.Series(values[:, at], nan_to_null=True) for at, name in enumerate(numbers)}
    for name in kinds.keys() - columns.keys():
        dtype = pl.String if kinds[name] == "text" else pl.Categorical
        columns[name] = pl.Series(contents.cells(found[name]), dtype=dtype)
    return pl.DataFrame({name: columns[name] for name in kinds}), kinds


def _kind(contents: _Contents, name: str, named: dict[str, list[str]]) -> Kind:
    for kind in ("text", "category", "number"):
        if name in named[kind]:
            return kind
    if name in contents.strings and any(" " in cell for cell in contents.levels[name]):
        return "text"
    return "category" if name in contents.levels else "number"
