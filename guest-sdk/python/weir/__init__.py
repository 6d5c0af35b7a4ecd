"""Write weir operators in Python.

An operator is a plain function of one record. Rows are dataclasses, and states and outputs are declared beside the
function, in `main.py` or in a module that it imports. `weir build` turns the folder into a component.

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

The SDK runs the function over a whole batch, and crosses into the host a few times per batch. Keep nothing in
globals: the host may replace the instance between any two batches.
"""

from ._codecs.annotations import PAYLOAD, Field, Timestamp
from ._context import Context
from ._errors import DeclarationError
from ._handlers import on_broadcast, on_finish, on_keys, on_record, on_restore, on_timer, on_window
from ._output import Output
from ._state.base import Ttl
from ._state.fold import Aggregate, AggregatingState, ReducingState
from ._state.list import ListState, SplitListState, UnionListState
from ._state.map import BroadcastState, MapState
from ._state.value import ValueState
from ._time import TimeDomain, Timer, Window, to_datetime, to_millis

__all__ = [
    "PAYLOAD",
    "Aggregate",
    "AggregatingState",
    "BroadcastState",
    "Context",
    "DeclarationError",
    "Field",
    "ListState",
    "MapState",
    "Output",
    "ReducingState",
    "SplitListState",
    "TimeDomain",
    "Timer",
    "Timestamp",
    "Ttl",
    "UnionListState",
    "ValueState",
    "Window",
    "on_broadcast",
    "on_finish",
    "on_keys",
    "on_record",
    "on_restore",
    "on_timer",
    "on_window",
    "to_datetime",
    "to_millis",
]
