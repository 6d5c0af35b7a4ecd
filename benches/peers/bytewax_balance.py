"""Balance on Bytewax, written as a careful Bytewax user would. Arguments: INPUT OUTPUT CHECKPOINTS BATCH_SIZE."""

import gc
import sys
from datetime import timedelta
from pathlib import Path

import bytewax.operators as op
import orjson
from bytewax.connectors.files import FileSink, FileSource
from bytewax.dataflow import Dataflow
from bytewax.recovery import RecoveryConfig, init_db_dir
from bytewax.testing import run_main


class Balance(op.StatefulBatchLogic[int, str, int]):
    def __init__(self, balance: int | None) -> None:
        self.balance = balance or 0

    def on_batch(self, amounts: list[int]) -> tuple[list[int], bool]:
        balances = []
        for amount in amounts:
            self.balance += amount
            balances.append(self.balance)
        return balances, self.RETAIN

    def snapshot(self) -> int:
        return self.balance


def parse(lines: list[str]) -> list[tuple[str, int]]:
    return [(txn["account"], txn["amount"]) for txn in map(orjson.loads, lines)]


def render(updates: list[tuple[str, int]]) -> list[tuple[str, str]]:
    """Joins a batch into one item, as the sink also pays for each."""
    lines = [orjson.dumps({"account": account, "balance": balance}) for account, balance in updates]
    return [("all", b"\n".join(lines).decode())] if lines else []


def main(source: Path, output: Path, checkpoints: Path, batch_size: int) -> None:
    # Nothing here makes a cycle.
    gc.disable()
    output.mkdir()
    checkpoints.mkdir()
    init_db_dir(checkpoints, 1)
    flow = Dataflow("balance")
    txns = op.flat_map_batch("parse", op.input("read", flow, FileSource(source, batch_size=batch_size)), parse)
    updates = op.stateful_batch("balance", txns, Balance)
    op.output("write", op.flat_map_batch("render", updates, render), FileSink(output / "balances.jsonl"))
    run_main(flow, epoch_interval=timedelta(seconds=5), recovery_config=RecoveryConfig(checkpoints))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:4]), int(sys.argv[4]))
