// Each account's bursts of activity, with value state and a timer that every transaction moves.
//
// It expects each account's transactions in time order. Session windows do not.

#include <weir.h>

static constexpr int64_t GAP_MILLIS = 30'000;

WEIR_ROW(Txn, (int64_t, amount));
WEIR_ROW(Session, (weir_timestamp, start), (weir_timestamp, end), (int64_t, count), (int64_t, total));
WEIR_ROW(Closed, (weir_text, account), (int64_t, start), (int64_t, end), (int64_t, count), (int64_t, total));

WEIR_VALUE(session, Session);
WEIR_OUTPUT(sessions, Closed);

static void close_session(Session session) {
    sessions_emit((Closed){weir_key(), session.start, session.end, session.count, session.total});
}

static void process(Txn txn) {
    weir_timestamp time = weir_time();
    Session session = {.start = time, .end = time, .count = 1, .total = txn.amount}, open;
    if (session_get(&open)) {
        weir_delete_timer(WEIR_EVENT_TIME, open.end + GAP_MILLIS);
        // The watermark trails the records, so the gap may be over before its timer has fired.
        if (time > open.end + GAP_MILLIS) {
            close_session(open);
        } else {
            session = (Session){open.start, time, open.count + 1, open.total + txn.amount};
        }
    }
    session_set(session);
    weir_register_timer(WEIR_EVENT_TIME, time + GAP_MILLIS);
}

static void on_timer(weir_timer) {
    Session session;
    if (session_get(&session)) close_session(session);
    session_clear();
}

WEIR_INPUT(txns, Txn, process);
WEIR_ON_TIMER(on_timer);
