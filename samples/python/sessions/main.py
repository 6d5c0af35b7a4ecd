"""Each account's bursts of activity, with value state and a timer that every transaction moves.

It expects each account's transactions in time order. Session windows do not.
"""

from dataclasses import dataclass

import weir

GAP_MS = 30_000


@dataclass
class Txn:
    amount: int


@dataclass
class Session:
    start: weir.Timestamp
    end: weir.Timestamp
    count: int
    total: int


@dataclass
class Closed:
    account: str
    start: int
    end: int
    count: int
    total: int


SESSION = weir.ValueState("session", Session)
SESSIONS = weir.Output("sessions", Closed)


@weir.on_record("txns")
def process(ctx: weir.Context, txn: Txn) -> None:
    time = ctx.time_ms
    session = Session(time, time, 1, txn.amount)
    if earlier := SESSION.get():
        ctx.delete_timer(earlier.end + GAP_MS)
        # The watermark trails the records, so the gap may be over before its timer has fired.
        if time > earlier.end + GAP_MS:
            close(ctx, earlier)
        else:
            session = Session(earlier.start, time, earlier.count + 1, earlier.total + txn.amount)
    SESSION.set(session)
    ctx.register_timer(time + GAP_MS)


@weir.on_timer
def on_timer(ctx: weir.Context, timer: weir.Timer) -> None:
    if session := SESSION.pop():
        close(ctx, session)


def close(ctx: weir.Context, session: Session) -> None:
    SESSIONS.emit(Closed(ctx.key, session.start, session.end, session.count, session.total))
