"""Python 3.15's lazy imports, for packages that do not declare them."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def defer_imports(*packages: str) -> Iterator[None]:
    """In the context, a module of `packages` runs its imports only when it first uses them."""
    mode, is_lazy = sys.get_lazy_imports(), sys.get_lazy_imports_filter()
    sys.set_lazy_imports_filter(lambda importer, *_: str(importer).partition(".")[0] in packages)
    sys.set_lazy_imports("all")
    try:
        yield
    finally:
        sys.set_lazy_imports(mode)
        sys.set_lazy_imports_filter(is_lazy)
