"""The formats of saved files. This module is fast to import, for `--help`."""

from attnviz.errors import InputError

IMAGE_SUFFIXES = (".svg", ".png", ".pdf")
SUFFIXES = (".html", *IMAGE_SUFFIXES, ".csv", ".json", ".npz")  # of a trace
REPORT_SUFFIXES = (".html", ".csv")  # of an evaluation


def check_report_suffix(suffix: str) -> str:
    if suffix.lower() not in REPORT_SUFFIXES:
        raise InputError(
            f"An evaluation can't be saved as {suffix[:20]!r}. Use {' or '.join(REPORT_SUFFIXES)}."
        )
    return suffix.lower()
