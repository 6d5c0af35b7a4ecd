#!/usr/bin/env python3
"""Run five Nexmark queries on Apache Flink and on weir, side by side, and check that they agree.

Run it from the project's root. Without target/release/weir (or $WEIR) it measures Flink alone.
Each side is a whole process on one generated file, with checkpoints every 5 s and an exactly-once file sink.
A side's time on a 1,000-event input is taken off, and it keeps its best run over the given parallelisms and repeats.
"""

from flink import CACHE
from nexmark_events import dataset
from side_by_side import Comparison, argument_parser

QUERIES = ["q3", "q5", "q7", "q8", "q11"]


def main() -> None:
    parser = argument_parser(__doc__, parallelism=[1, 2])
    parser.add_argument("--queries", nargs="+", default=QUERIES, choices=QUERIES)
    args = parser.parse_args()

    comparison = Comparison("NexmarkPeer", "samples/nexmark", args)
    tiny, source = dataset(CACHE, 1000, args.seed), dataset(CACHE, args.events, args.seed)
    for backend in args.backends:
        comparison.measure_startup(args.queries[0], backend, tiny)
        for query in args.queries:
            comparison.measure(f"{query:4}", query, backend, source)
    comparison.conclude()


if __name__ == "__main__":
    main()
