"""A corpus in two files with a line each for every pair, such as train.en and train.es."""

import glob
from collections.abc import Sequence
from pathlib import Path, PurePath

from attnviz.data.headers import parse_column_name
from attnviz.data.tables import Record, Table
from attnviz.errors import InputError


def _split_name(name: str) -> tuple[str, str, str] | None:
    """The part of a file name before its language or role, that part, and the part after it."""
    parts = PurePath(name).name.split(".")
    index = len(parts) - 1
    while index > 0 and parts[index].lower() in ("gz", "txt"):
        index -= 1
    column = parse_column_name(parts[index])
    is_side = column.language or column.role in ("source", "target")
    if not is_side or (index == 0 and len(parts) == 1):
        return None
    return ".".join([*parts[:index], ""]), parts[index], ".".join(["", *parts[index + 1 :]])


def are_parallel(first: str, second: str) -> bool:
    a, b = _split_name(first), _split_name(second)
    same_directory = PurePath(first).parent == PurePath(second).parent
    return bool(a and b and same_directory and a[::2] == b[::2] and a[1] != b[1])


def group_parallel_files(paths: Sequence[Path]) -> list[list[Path]]:
    """One group for each corpus: a file, or two consecutive parallel files."""
    groups: list[list[Path]] = []
    for path in paths:
        if groups and len(groups[-1]) == 1 and are_parallel(str(groups[-1][0]), str(path)):
            groups[-1].append(path)
        else:
            groups.append([path])
    return groups


def find_parallel_files(path: Path) -> list[Path]:
    """`path` and then the files beside it that are parallel to it."""
    if not (parts := _split_name(path.name)):
        return [path]
    others = sorted(path.parent.glob(f"{glob.escape(parts[0])}*{parts[2]}"))
    return [path, *(other for other in others if are_parallel(str(path), str(other)))]


def join_parallel_files(files: dict[str, list[str]]) -> Table:
    """From each file's lines, by its name, to a table with a column for each file."""
    counts = {name: _count_lines(lines) for name, lines in files.items()}
    if len(set(counts.values())) > 1:
        sizes = " and ".join(f"{name} has {count:,} lines" for name, count in counts.items())
        raise InputError(f"{sizes}. Parallel files need one line each for every pair.")
    rows = enumerate(zip(*files.values(), strict=False), start=1)
    records = [Record(line, list(cells)) for line, cells in rows if "".join(cells).strip()]
    header = [parts[1] if (parts := _split_name(name)) else PurePath(name).name for name in files]
    return Table(" and ".join(files), records, header)


def _count_lines(lines: list[str]) -> int:
    return max((number for number, line in enumerate(lines, start=1) if line.strip()), default=0)
