"""Passes on the first transaction with each id. A TTL forgets an id after an hour."""

from dataclasses import dataclass
from datetime import timedelta

import weir


@dataclass
class Txn:
    id: int
    amount: int


SEEN = weir.ValueState("seen", bool, ttl=timedelta(hours=1))
UNIQUE = weir.Output("unique", Txn)


@weir.on_record("txns")
def process(ctx: weir.Context, txn: Txn) -> None:
    if not SEEN.get():
        SEEN.set(True)
        UNIQUE.emit(txn)
