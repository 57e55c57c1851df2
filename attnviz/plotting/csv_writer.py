"""CSV output that is escaped against formula injection."""

import csv
import io
import re
from collections.abc import Iterable, Sequence


def to_csv(rows: Iterable[Sequence[object]]) -> str:
    """Text that a spreadsheet would run as a formula gets an apostrophe before it. The byte-order
    mark tells Excel that the file is UTF-8."""

    def escape_cell(cell: object) -> object:
        return (
            f"'{cell}" if isinstance(cell, str) and re.match(r"\s*[=+\-@]|[\t\r]", cell) else cell
        )

    buffer = io.StringIO()
    csv.writer(buffer, quoting=csv.QUOTE_NONNUMERIC).writerows(
        map(escape_cell, row) for row in rows
    )
    return f"\ufeff{buffer.getvalue()}"
