"""The Nexmark samples against plain Python, and the generator that feeds them."""

from collections import Counter, defaultdict

import pytest

import nexmark_events
from harness import BACKENDS, SAMPLES, assert_same_rows, committed, kill_after_checkpoints, parse, weir, write

NEXMARK = SAMPLES / "nexmark"
WINDOW, SLIDE, GAP = 10_000, 2_000, 10_000


def of_kind(kind, events):
    return [{"time": event["time"], **event[kind]} for event in events if kind in event]


def window_start(event, period=WINDOW):
    return event["time"] - event["time"] % period


def q3(events):
    people = {person["id"]: person for person in of_kind("person", events) if person["state"] in ("OR", "ID", "CA")}
    for auction in of_kind("auction", events):
        if auction["category"] == 10 and (seller := people.get(auction["seller"])):
            yield {"name": seller["name"], "city": seller["city"], "state": seller["state"], "auction": auction["id"]}


def q5(events):
    windows = defaultdict(Counter)
    for bid in of_kind("bid", events):
        for ahead in range(SLIDE, WINDOW + 1, SLIDE):
            windows[window_start(bid, SLIDE) + ahead][bid["auction"]] += 1
    for end, counts in windows.items():
        auction = max(sorted(counts), key=counts.get)
        yield {"end": end, "auction": auction, "count": counts[auction]}


def q7(events):
    windows = defaultdict(list)
    for bid in of_kind("bid", events):
        windows[window_start(bid) + WINDOW].append(bid)
    for end, bids in windows.items():
        best = min(bids, key=lambda bid: (-bid["price"], bid["auction"], bid["bidder"]))
        yield {"end": end, "auction": best["auction"], "bidder": best["bidder"], "price": best["price"]}


def q8(events):
    sellers = {(auction["seller"], window_start(auction)) for auction in of_kind("auction", events)}
    for person in of_kind("person", events):
        if (person["id"], window_start(person)) in sellers:
            yield {"start": window_start(person), "id": person["id"], "name": person["name"]}


def q11(events):
    sessions = {}
    for bid in sorted(of_kind("bid", events), key=lambda bid: bid["time"]):
        bidder, time = bid["bidder"], bid["time"]
        if bidder in sessions and time > sessions[bidder]["end"]:
            yield sessions.pop(bidder)
        session = sessions.setdefault(bidder, {"bidder": bidder, "start": time, "count": 0})
        session.update(end=time + GAP, count=session["count"] + 1)
    yield from sessions.values()


each_query = pytest.mark.parametrize("query", [q3, q5, q7, q8, q11], ids=lambda query: query.__name__)


@pytest.fixture(scope="module")
def generated():
    """Five minutes of a quiet site, so that few events make many windows and sessions."""
    return "".join(nexmark_events.lines(30_000, seed=7, per_millisecond=0.1))


@each_query
def test_a_query_gives_its_expected_output_and_passes_its_scenario(query):
    sample = NEXMARK / query.__name__
    expected = parse((sample / "expected.jsonl").read_text())
    assert_same_rows(expected, query(parse((NEXMARK / "events.jsonl").read_text())))
    assert_same_rows(parse(weir("run", sample).stdout), expected)
    assert weir("test", "--chaos", cwd=sample).stdout.endswith("1 passed, 0 failed\n")


@pytest.mark.parametrize("backend", BACKENDS)
@each_query
def test_a_query_agrees_with_plain_python_across_a_kill(query, backend, generated):
    run = ["run", NEXMARK / query.__name__, "--input", write("events.jsonl", generated), "--output", "out"]
    run += ["--backend", backend]
    assert kill_after_checkpoints(1, *run, "--checkpoint-interval", "1ms", "--parallelism", 3, "--batch-size", 1)
    weir(*run, "--parallelism", 2)
    assert len(committed()) > 20
    assert_same_rows(committed(), query(parse(generated)))


def test_the_generator_has_nexmarks_proportions_and_rate():
    lines = list(nexmark_events.lines(10_000))
    assert lines == list(nexmark_events.lines(10_000)) != list(nexmark_events.lines(10_000, seed=2))
    events = parse("".join(lines))
    assert [len(of_kind(kind, events)) for kind in ("person", "auction", "bid")] == [200, 600, 9200]
    assert events[-1]["time"] - events[0]["time"] == 999
    on_hot_auctions = sum(bid["auction"] % 100 == 0 for bid in of_kind("bid", events))
    assert on_hot_auctions / 9200 == pytest.approx(0.5, abs=0.03)
