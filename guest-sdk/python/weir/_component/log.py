"""Sends the `logging` module's lines to the job's log."""

import logging

from wit_world.imports import log

from .report import as_utf8

_LEVELS = [(logging.ERROR, log.Level.ERROR), (logging.WARNING, log.Level.WARN), (logging.INFO, log.Level.INFO)]


class _JobLog(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        level = next((level for least, level in _LEVELS if record.levelno >= least), log.Level.DEBUG)
        log.write(level, as_utf8(self.format(record)))


def install() -> None:
    """Takes the place of the handlers that write to standard error, all of whose lines would be warnings.

    It keeps the format that `logging.basicConfig` may have given them.
    """
    handler = _JobLog()
    for other in [other for other in logging.root.handlers if type(other) is logging.StreamHandler]:
        handler.setFormatter(other.formatter)
        logging.root.removeHandler(other)
    logging.root.addHandler(handler)
