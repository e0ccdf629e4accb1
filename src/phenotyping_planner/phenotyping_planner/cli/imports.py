"""Makes a short command's heavy imports cheaper."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def freeze_imported_objects() -> Iterator[None]:
    """Keep the garbage collector from scanning the imported modules, in the block and at exit."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
