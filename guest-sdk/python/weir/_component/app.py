"""What componentize-py imports. It runs during the build, and each instance starts from the memory that it leaves."""

import gc
import importlib
import logging
import sys
from pathlib import Path

from .._definition import definition
from . import log, modules
from .handler import Handler
from .report import report

__all__ = ["Handler"]

# Where `weir build` looks for the reason of a failure, as componentize-py would bury it in its own.
_FAILURE = Path(modules.PROJECT, ".weir-build/python/failure.txt")


def _import_operator() -> None:
    sys.dont_write_bytecode = True
    # The host decides which lines to show, unless the operator sets a level of its own.
    logging.root.setLevel(logging.DEBUG)
    try:
        importlib.import_module("main")
        definition.complete()
    except BaseException as error:
        _FAILURE.write_text(report(error), encoding="utf-8")
        raise
    log.install()
    modules.keep_in_memory()
    # The collector would otherwise write to, and so copy, every page of the snapshot.
    gc.collect()
    gc.freeze()


_import_operator()
