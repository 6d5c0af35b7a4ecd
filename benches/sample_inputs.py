"""Seeded inputs of any size for each sample."""

import json
import random
from collections.abc import Iterable
from itertools import chain

import workloads

START = workloads.START


def json_lines(rows: Iterable[object]) -> Iterable[str]:
    return (json.dumps(row, separators=(",", ":")) + "\n" for row in rows)


def sample_inputs(name: str, records: int, keys: int) -> dict[str, Iterable[str]]:
    """The lines of each of a sample's inputs, by the name of its file."""
    pick, numbers = random.Random(name).randrange, range(records)
    txns = (line for _, line in workloads.transactions(records, accounts=keys))

    def time(number: int, gap: int, disorder: int) -> int:
        """A record's time, when each key has a record every `gap` milliseconds on average."""
        return START + number * gap // keys - pick(disorder)

    match name:
        case "daily-weather":
            readings = (f"A{pick(keys)},{pick(-50, 900) / 10},{time(n, 3_600_000, 10**8)}\n" for n in numbers)
            return {"weather.csv": chain(["origin,temp,time_hour\n"], readings)}
        case "quake-counts":
            quakes = ({"properties": {"net": pick(keys), "time": time(n, 3_600_000, 3 * 10**7)}} for n in numbers)
            return {"quakes.jsonl": json_lines(quakes)}
        case "fraud-rules":
            rules = ({"rule": f"r{pick(150)}", "merchant": f"M-{pick(400)}", "limit": pick(50_000)} for _ in range(300))
            return {"txns.jsonl": txns, "rules.jsonl": json_lines(rules)}
        case "card-fraud":
            charges = (
                {"id": n - pick(3), "card": pick(keys), "amount": pick(9999) / 100, "time": time(n, 5_400_000, 50_000)}
                for n in numbers
            )
            rule = {"rule": "a", "max_count": 12, "max_sum": 640}
            return {"charges.jsonl": json_lines(charges), "rules.jsonl": json_lines([rule])}
        case "order-payments":
            half = range(records // 2)
            orders = ({"id": n, "total": 5, "placed": time(n, 900_000, 1)} for n in half)
            paid = (f"{n - pick(keys * 4 // 3)},5,{time(n, 900_000, 50_000)}\n" for n in half)
            return {"orders.jsonl": json_lines(orders), "payments.csv": chain(["order,amount,received\n"], paid)}
        case _:
            return {"txns.jsonl": txns}
