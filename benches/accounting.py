#!/usr/bin/env python3
"""Count the instructions that accounting takes, as a share of all those of a `weir run`.

Run `make bench-accounting`. It needs valgrind. Accounting cannot be switched off, so this adds up every call into its
code, and every reading of the clock. It errs on the high side: code that calls back into accounting counts twice, and a
run has one checkpoint, which is more for each record than the default interval gives.
"""

import argparse
import re
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
ACCOUNTING = re.compile(
    r"weir_state::census|weir_job::accounts::(?!meters::timed)|::bookkeeping::|Instant::(now|elapsed)"
)
# A census waits for the checkpoint's own write to RocksDB, and does that write if it comes first.
CHECKPOINT_WRITE = "rocks::writer::Writer::complete"
# The sample, its keys, and the flags that say where its state is.
CASES = [
    ("balance", 10_000, ["--backend", "heap"]),
    ("balance", 1_000_000, ["--backend", "heap"]),
    ("balance", 1_000_000, ["--backend", "rocksdb", "--state-memory", "16MiB"]),
    ("sessions", 10_000, ["--backend", "heap"]),
]


def write_input(path: Path, records: int, keys: int) -> None:
    with path.open("w") as file:
        for n in range(records):
            account = n * 7919 % keys
            file.write(f'{{"id":{n},"account":"a{account}","merchant":"m{n % 50}","amount":{n % 997},"ts":{n}}}\n')


def instructions(profile: Path) -> tuple[int, int]:
    """Those within calls into accounting from outside it, and all."""
    accounting, total, caller, callee = 0, 0, "", ""
    lines = iter(profile.read_text().splitlines())
    for line in lines:
        kind, _, rest = line.partition("=")
        if kind == "fn":
            caller = rest
        elif kind == "cfn":
            callee = rest
        elif kind == "calls":
            cost = int(next(lines).split()[1])
            if not ACCOUNTING.search(caller):
                accounting += cost if ACCOUNTING.search(callee) else 0
            elif CHECKPOINT_WRITE in callee:
                accounting -= cost
        elif line.startswith(("summary:", "totals:")):
            total = int(line.split()[1])
    return accounting, total


def profile_run(sample: str, records: int, keys: int, flags: list[str], folder: Path) -> tuple[int, int]:
    write_input(folder / "in.jsonl", records, keys)
    callgrind = ["valgrind", "--quiet", "--tool=callgrind", "--compress-strings=no", "--callgrind-out-file=profile"]
    run = [str(ROOT / "target/release/weir"), "run", str(ROOT / "samples" / sample), "--input", "in.jsonl", *flags]
    run += ["--output", "out", "--fresh", "--no-drain", "--checkpoint-interval", "1h", "--parallelism", "2"]
    done = subprocess.run(callgrind + run, cwd=folder, check=False, stderr=subprocess.PIPE, text=True)
    if done.returncode != 0:
        sys.exit(done.stderr)
    return instructions(folder / "profile")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--records", type=int, default=1_000_000)
    parser.add_argument("--most", type=float, default=3.0, help="fail above this percentage")
    args = parser.parse_args()
    shares = []
    for sample, keys, flags in CASES:
        with tempfile.TemporaryDirectory(dir=ROOT / "target") as scratch:
            # Compiling the component and starting up are not part of throughput, so they are taken off the total.
            profile_run(sample, 1, keys, flags, Path(scratch))
            _, fixed = profile_run(sample, 1, keys, flags, Path(scratch))
            accounting, total = profile_run(sample, args.records, keys, flags, Path(scratch))
        if accounting == 0:
            sys.exit("the profile has no call into accounting; was the binary stripped?")
        shares.append(100 * accounting / (total - fixed))
        each = f"{accounting / args.records:5.1f} of {(total - fixed) / args.records:6.0f} instructions for each record"
        print(f"{sample:9} {keys:>9,} keys, {flags[1]:8}| {each} | {shares[-1]:.2f}%", flush=True)
    if max(shares) > args.most:
        sys.exit(f"accounting takes more than {args.most}%")


if __name__ == "__main__":
    main()
