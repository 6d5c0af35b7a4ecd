"""Lets `import` work at run time, when there are no files, by keeping the source of every module in memory."""

import importlib.util
import os
import sys
import zlib
from collections.abc import Iterator, Sequence
from importlib.abc import MetaPathFinder, SourceLoader
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import ModuleType

# Where componentize-py mounts the standard library, and the folders that `weir build` gives it.
STANDARD_LIBRARY, SDK, PROJECT, DEPENDENCIES = "/python/", "/0/", "/1/", "/2/"

# Large parts of the standard library that are of no use in a sandbox.
_LEFT_OUT = {"_pyrepl", "curses", "ensurepip", "idlelib", "pydoc_data", "tkinter", "turtle", "turtledemo", "venv"}
# Modules that `datetime` and `str` import at their first use, which each new instance would have to compile.
_PRELOADED = ["_strptime", "encodings.ascii", "encodings.latin_1"]

# Compressed, by path.
_sources: dict[str, bytes] = {}


class _Archive(MetaPathFinder, SourceLoader):  # type: ignore[misc]
    def __init__(self) -> None:
        # By module name. A namespace package has its folder, which has no source.
        self.paths: dict[str, str] = {}

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name not in self.paths:
            return None
        if self.paths[name] not in _sources:
            return ModuleSpec(name, None, is_package=True)
        return importlib.util.spec_from_file_location(name, self.paths[name], loader=self)

    def get_filename(self, name: str) -> str:
        return self.paths[name]

    def get_data(self, path: str) -> bytes:
        if path not in _sources:
            raise FileNotFoundError(f"{path}: an operator can read files only while main.py is being imported")
        return zlib.decompress(_sources[path])


def keep_in_memory() -> None:
    """Reads every module that could be imported, and from then on imports from memory alone."""
    for name in _PRELOADED:
        importlib.import_module(name)
    archive = _Archive()
    for root in (STANDARD_LIBRARY, PROJECT, DEPENDENCIES):
        for name, path in _find_modules(Path(root), ""):
            # The source of the operator's own modules also serves its tracebacks.
            if root == STANDARD_LIBRARY and (name in sys.modules or name.partition(".")[0] in _LEFT_OUT):
                continue
            # The first on the path wins, except that a mere folder yields to a module.
            if archive.paths.get(name) not in _sources:
                archive.paths[name] = str(path)
                if path.suffix:
                    _sources[str(path)] = zlib.compress(path.read_bytes(), 1)
    sys.meta_path[:] = [archive if finder is PathFinder else finder for finder in sys.meta_path]


def source_line(path: str, number: int) -> str:
    """A line of a module, or nothing if its source is not at hand."""
    try:
        source = zlib.decompress(_sources[path]) if _sources else Path(path).read_bytes()
        return source.splitlines()[number - 1].decode(errors="replace")
    except (LookupError, OSError):
        return ""


def _find_modules(folder: Path, package: str) -> Iterator[tuple[str, Path]]:
    for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
        path = Path(entry)
        if not path.stem.isidentifier():
            continue
        if path.suffix == ".py" and path.stem != "__init__" and os.path.isfile(path):
            yield package + path.stem, path
        elif not path.suffix and entry.is_dir(follow_symlinks=False) and not _is_a_tools(path):
            source = path / "__init__.py"
            yield package + path.name, source if source.is_file() else path
            yield from _find_modules(path, f"{package}{path.name}.")


def _is_a_tools(folder: Path) -> bool:
    markers = ("pyvenv.cfg", "CACHEDIR.TAG")
    return folder.name in ("__pycache__", "node_modules") or any((folder / marker).exists() for marker in markers)
