"""The manual's commands, examples and links. Every block is tried, unless NOT_RUN says why it cannot be."""

import contextlib
import functools
import os
import re
import shutil
import signal
import socket
import subprocess
import tomllib
from pathlib import Path
from typing import NamedTuple

import pytest
from markdown_it import MarkdownIt

from harness import ROOT, SAMPLES, WEIR, weir, write
from job_schema import job_schema

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), SAMPLES / "README.md", ROOT / "wit/README.md"])
# A new project fetches and compiles its dependencies.
PATIENCE_SECONDS = 600

# These tables name a block by its page and by something that it says.
NOT_RUN = {
    ("README.md", "$ weir new"): "test_archive.py runs it with scripts/check-install",
    ("README.md", "make dist"): "test_archive.py packs and unpacks the archive",
    ("docs/install.md", "make dist"): "test_archive.py packs and unpacks the archive",
    ("docs/install.md", "cargo install"): "it compiles RocksDB",
    ("docs/flink.md", "flink run"): "it needs a cluster, as in tests/cluster",
    ("docs/flink.md", "mvn install"): "it changes the user's Maven repository",
    ("docs/kafka.md", "weir run"): "it needs a broker, as in test_kafka.py",
    ("docs/performance.md", ""): "benchmarks need an idle machine",
    ("docs/troubleshooting.md", "$ weir doctor"): "its figures depend on the clock; test_doctor.py has the case",
    ("docs/languages/python.md", "[project]"): "it is a pyproject.toml; test_sdk_python.py installs a dependency",
    ("docs/server.md", "s3://"): "it is a grant; test_kafka_served.py makes one",
}
# What the text around a block says has been done before it.
GIVEN = {
    ("README.md", "--input"): "mkdir transactions && cp txns.jsonl transactions",
    ("docs/inspection.md", "state export"): "weir run job.toml --output out --no-drain",
    ("docs/recovery.md", "--input days"): "mkdir days && cp txns.jsonl days",
    ("docs/recovery.md", "weir savepoint"): "weir run job.toml --output out --no-drain",
}
# The command that uses a TOML block, saved as example.toml. Any other block is a part of a job file.
USED_BY = {
    ("docs/job-file.md", "[outputs.balances]"): "weir run example.toml && grep -r ada out",
    ("docs/testing.md", "[[step]]"): "cp samples/sessions/{job.toml,operator.wasm} . && weir test example.toml",
}


class Block(NamedTuple):
    page: str
    line: int
    language: str
    text: str

    def __str__(self):
        return f"{self.page}:{self.line}"

    def mark(self, table):
        return next((mark for (page, said), mark in table.items() if page == self.page and said in self.text), "")


@functools.cache
def tokens(page):
    """Those of its blocks, each followed by those within it."""
    blocks = MarkdownIt().enable("table").parse(page.read_text())
    return [token for block in blocks for token in [block, *(block.children or [])]]


BLOCKS = [
    Block(str(page.relative_to(ROOT)), token.map[0] + 1, token.info, token.content)
    for page in PAGES
    for token in tokens(page)
    if token.type == "fence"
]


def each_block(*languages):
    blocks = [block for block in BLOCKS if block.language in languages and not block.mark(NOT_RUN)]
    return pytest.mark.parametrize("block", blocks, ids=str)


each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def shell(script):
    """Runs it in the folder of a built balance project, and gives what it prints."""
    for name in ["job.toml", "txns.jsonl", "operator.wasm"]:
        shutil.copy(SAMPLES / "balance" / name, name)
    Path("samples").symlink_to(SAMPLES)
    with socket.create_server(("127.0.0.1", 0)) as unused:
        address = f"127.0.0.1:{unused.getsockname()[1]}"
    script = script.replace("127.0.0.1:7420", address).replace("weir serve", f"weir serve --listen {address}")
    script = re.sub(r"^weir output .* --follow$", r"read -r < <(\g<0>)", script, flags=re.MULTILINE)
    environment = {**os.environ, "PATH": f"{WEIR.parent}:{os.environ['PATH']}", "WEIR_URL": f"http://{address}"}
    with open(".printed", "w") as printed:
        command = ["bash", "-exo", "pipefail", "-c", script]
        process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=printed, env=environment, process_group=0)
    try:
        assert process.wait(PATIENCE_SECONDS) == 0
    finally:
        # It may have started a server.
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
    return Path(".printed").read_text()


@each_block("sh", "bash")
def test_commands_succeed(block):
    shell(f"{block.mark(GIVEN)}\n{block.text}")


@each_block("console")
def test_a_session_prints_what_it_shows(block):
    lines = block.text.splitlines(keepends=True)
    commands = "".join(line.removeprefix("$ ") for line in lines if line.startswith("$ "))
    assert shell(f"{block.mark(GIVEN)}\n{commands}") == "".join(line for line in lines if not line.startswith("$ "))


@each_block("toml")
def test_a_toml_example_is_valid(block):
    if command := block.mark(USED_BY):
        write("example.toml", block.text)
        shell(command)
    else:
        job_schema().validate({"operators": {}, **tomllib.loads(block.text)})


def test_every_mark_names_a_block():
    for page, said in [*NOT_RUN, *GIVEN, *USED_BY]:
        assert any(block.page == page and said in block.text for block in BLOCKS), (page, said)


@functools.cache
def help_of(*command):
    return weir(*command, "--help").stdout


@each_page
def test_every_command_and_flag_that_is_mentioned_exists(page):
    code = "\n".join(token.content for token in tokens(page) if token.type in ["code_inline", "fence"])
    # `weir operator ID` and `weir input NAME` are uids in Flink.
    for mention in re.findall(r"(?:^|[$|&] )weir (?!operator |input )([a-z][^|&#\n]*)", code, re.MULTILINE):
        command = []
        for word in mention.split():
            if "\nCommands:" in help_of(*command) and word.isalpha() and word.islower():
                command.append(word)
        for flag in re.findall(r"(?<![\w-])--[a-z-]+", mention):
            assert re.search(rf"{flag}(?![\w-])", help_of(*command)), mention


def anchors(page):
    pairs = zip(tokens(page), tokens(page)[1:], strict=False)
    headings = [inline.content for opening, inline in pairs if opening.type == "heading_open"]
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@each_page
def test_every_link_leads_somewhere(page):
    links = [
        token.attrs.get("href") or token.attrs["src"] for token in tokens(page) if token.type in ["link_open", "image"]
    ]
    for link in links:
        if "://" not in link:
            path, _, anchor = link.partition("#")
            target = page.parent / path if path else page
            assert target.exists() and (not anchor or anchor in anchors(target)), link


def test_the_readme_leads_to_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in ROOT.glob("docs/*.md") if f"(docs/{page.name}" not in readme] == []
