"""The running balance of each account, in value state."""

from dataclasses import dataclass

import weir


@dataclass
class Txn:
    amount: int


@dataclass
class Update:
    account: str
    balance: int


BALANCE = weir.ValueState("balance", int)
BALANCES = weir.Output("balances", Update)


@weir.on_record("txns")
def process(ctx: weir.Context, txn: Txn) -> None:
    balance = BALANCE.get(0) + txn.amount
    BALANCE.set(balance)
    BALANCES.emit(Update(ctx.key, balance))
