"""Lays a planned job out in a folder, runs it, and checks its output."""

import json
import os
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

from corner_jobs import Files, Plan, compact
from server import WEIR
from timing import Usage, timed
from workloads import Row, visible_files


def summary(run: Usage) -> Row:
    """The counts in the JSON log of a `weir run`."""
    lines: list[Row] = [json.loads(line) for line in run.log.splitlines()]
    return next(line for line in lines if line["message"] == "done")


class Job:
    def __init__(self, plan: Plan, folder: Path, backends: tuple[str, ...] = ("heap",)) -> None:
        self.plan, self.folder, self.out = plan, folder, folder / "out"
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        (folder / "job.toml").write_text(plan.job)
        if plan.history:
            self.append(plan.history)
            for backend in backends:
                timed(WEIR, "run", folder, "--backend", backend, "--output", self.out)
                self.out.rename(folder / f"history-{backend}")
        self.input_bytes = self.append(plan.files)
        # Otherwise the run's own syncs would wait for these files.
        os.sync()

    def append(self, files: Files) -> int:
        """Add to the input files, and return the number of bytes."""
        added = 0
        for name, pieces in files.items():
            path = self.folder / name
            path.parent.mkdir(exist_ok=True)
            with path.open("a", encoding="utf-8") as file:
                before = file.tell()
                file.writelines(pieces)
                added += file.tell() - before
        return added

    def run(self, backend: str = "heap") -> Usage:
        """Time it, with checkpoints, and exit if its output is wrong."""
        dead_letters = self.folder / "dead-letters"
        for earlier in (self.out, dead_letters):
            shutil.rmtree(earlier, ignore_errors=True)
        if self.plan.history:
            shutil.copytree(self.folder / f"history-{backend}", self.out)
        command = [WEIR, "run", self.folder, "--backend", backend, "--log-format", "json"]
        command += ["--dead-letter", dead_letters] if self.plan.dead_letters else []
        usage = self.piped(command) if self.plan.is_piped else timed(*command, "--output", self.out)
        self.check(summary(usage)["dead_letters"])
        return usage

    def piped(self, command: list[object]) -> Usage:
        """Run it as `cat input | weir | cat > output`."""
        self.out.mkdir()
        (name,) = self.plan.files
        with ExitStack() as stack:
            rows = stack.enter_context((self.out / "rows").open("wb"))
            before = stack.enter_context(subprocess.Popen(["cat", self.folder / name], stdout=subprocess.PIPE))
            after = stack.enter_context(subprocess.Popen(["cat"], stdin=subprocess.PIPE, stdout=rows))
            flags = ("--input", "-", "--checkpoint-dir", self.out / ".weir")
            return timed(*command, *flags, stdin=before.stdout, stdout=after.stdin)

    def check(self, dead_letters: int) -> None:
        witness = compact(self.plan.witness).encode()
        rows, is_witnessed = 0, self.plan.witness is None
        for path in visible_files(self.out):
            with path.open("rb") as file:
                while lines := file.read(1 << 20) + file.readline():
                    rows += lines.count(b"\n")
                    is_witnessed = is_witnessed or witness in lines
        if (rows, dead_letters) != (self.plan.rows, self.plan.dead_letters):
            expected = f"{self.plan.rows} and {self.plan.dead_letters}"
            sys.exit(f"{self.folder.name}: {rows} rows and {dead_letters} dead letters, not {expected}")
        if not is_witnessed:
            sys.exit(f"{self.folder.name}: no row is {witness.decode()}")
