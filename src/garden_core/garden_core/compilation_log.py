"""Shows the progress of just-in-time compilation, which takes about 30 s after an installation."""

import logging

from garden_core.cli import print_progress_message

COMPILATION_LOGGER = "polygarden.compilation"


class _ProgressHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        print_progress_message(record.getMessage())


_HANDLER = _ProgressHandler()


def show_compilation_progress() -> None:
    """Print a line on stderr, above any progress bar, for each function that is compiled."""
    logger = logging.getLogger(COMPILATION_LOGGER)
    logger.setLevel(logging.INFO)
    logger.addHandler(_HANDLER)
