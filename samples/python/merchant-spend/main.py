"""What each account has spent at each merchant, in map state."""

from dataclasses import dataclass

import weir


@dataclass
class Txn:
    merchant: str
    amount: int


@dataclass
class Spend:
    account: str
    merchant: str
    total: int


SPEND = weir.MapState("spend", str, int)
TOTALS = weir.Output("totals", Spend)


@weir.on_record("txns")
def process(ctx: weir.Context, txn: Txn) -> None:
    total = SPEND.get(txn.merchant, 0) + txn.amount
    SPEND[txn.merchant] = total
    TOTALS.emit(Spend(ctx.key, txn.merchant, total))
