"""Fetches Apache Flink, and compiles a program against it."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

VERSION = "2.3.0"
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "weir-peer"


def home() -> Path:
    """A Flink distribution, from the project's two Python packages: one has the jars, and the other the scripts."""
    installed = CACHE / f"flink-{VERSION}-distribution"
    if not installed.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=CACHE) as partial:
            pip = [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--no-compile", "--target", partial]
            subprocess.run([*pip, f"apache-flink-libraries=={VERSION}", f"apache-flink=={VERSION}"], check=True)
            Path(partial, "pyflink").rename(installed)
    return installed


def compile_against(source: Path, classes: Path, *more_jars: Path) -> str:
    """Compile a Java file, and those beside it that it uses, into `classes`. Return the class path to run it with."""
    jars = ":".join([f"{home()}/lib/*", *map(str, more_jars)])
    lint = ["-Xlint:all,-path,-serial,-classfile", "-Werror"]
    paths: list[str | Path] = ["-cp", jars, "-sourcepath", source.parent, "-d", classes]
    subprocess.run(["javac", *lint, "-proc:none", *paths, source], check=True)
    return f"{classes}:{jars}"
