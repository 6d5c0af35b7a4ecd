"""Drives the operator in guest-sdk/LANGUAGE/tests/probe, which the C and Go SDKs each have."""

import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path

from harness import ROOT, committed, jsonl, weir, write

HIGHEST = 2**63 - 1


@dataclass
class Outcome:
    answers: list[str]
    errors: list[str]
    stacks: list[list[str]]
    log: str


def command(op, n=0, text=""):
    return {"k": "k", "op": op, "n": n, "text": text}


class Probe:
    def __init__(self, language, parent):
        self.folder = parent / "my probe"
        built = shutil.ignore_patterns(".*", "*.wasm")
        shutil.copytree(ROOT / f"guest-sdk/{language}/tests/probe", self.folder, ignore=built)
        weir("build", self.folder)

    def source_line(self, file, text):
        """Where some text is, as FILE:LINE."""
        lines = (self.folder / file).read_text().splitlines()
        return f"{file}:{next(number for number, line in enumerate(lines, 1) if text in line)}"

    def play(self, *commands, memory="256MiB", batch_size=4096):
        folder = Path(tempfile.mkdtemp(dir="."))
        write(folder / "in.jsonl", jsonl(commands))
        job = f'[operators.p]\ncomponent = "{self.folder}/operator.wasm"\nkey = "k"\nlimits.memory = "{memory}"'
        files = ["-i", "in.jsonl", "-o", "out", "--dead-letter", "dead"]
        write(folder / "job.toml", job)
        log = weir("run", "job.toml", *files, "--batch-size", batch_size, cwd=folder).stderr
        answers = [row["text"] for row in committed(folder / "out")]
        # The host adds a line for each function that led to a trap.
        errors = [letter["error"].split("\nin ") for letter in committed(folder / "dead")]
        return Outcome(answers, [error[0] for error in errors], [error[1:] for error in errors], log)


def edit(path, old, new):
    text = Path(path).read_text()
    assert old in text
    write(path, text.replace(old, new))
