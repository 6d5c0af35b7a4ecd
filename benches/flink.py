"""Fetches Apache Flink's jars, and compiles a program against them."""

import os
import subprocess
import sys
from pathlib import Path

VERSION = "2.3.0"
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "weir-peer"


def compile_against(source: Path, classes: Path) -> str:
    """Compile one Java file into `classes`, and return the class path to run it with."""
    home = CACHE / f"flink-{VERSION}"
    if not home.exists():
        pip: list[str | Path] = [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--target", home]
        subprocess.run([*pip, f"apache-flink-libraries=={VERSION}"], check=True)
    jars = f"{home}/pyflink/lib/*"
    lint = ["-Xlint:all,-path,-serial,-classfile", "-Werror"]
    subprocess.run(["javac", *lint, "-proc:none", "-cp", jars, "-d", classes, source], check=True)
    return f"{classes}:{jars}"
