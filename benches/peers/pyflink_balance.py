"""Balance on PyFlink, written as a careful PyFlink user would. Arguments: INPUT OUTPUT CHECKPOINTS."""

import sys
from collections.abc import Iterator
from pathlib import Path

import orjson
from pyflink.common import Configuration, Encoder, Types, WatermarkStrategy
from pyflink.datastream import KeyedProcessFunction, RuntimeContext, StreamExecutionEnvironment
from pyflink.datastream.connectors.file_system import FileSink, FileSource, StreamFormat
from pyflink.datastream.state import ValueStateDescriptor


class Balance(KeyedProcessFunction):
    def open(self, context: RuntimeContext) -> None:
        self.balance = context.get_state(ValueStateDescriptor("balance", Types.LONG()))

    def process_element(self, line: str, context: KeyedProcessFunction.Context) -> Iterator[str]:
        txn = orjson.loads(line)
        balance = (self.balance.value() or 0) + txn["amount"]
        self.balance.update(balance)
        yield orjson.dumps({"account": txn["account"], "balance": balance}).decode()


def main(source: Path, output: Path, checkpoints: Path) -> None:
    settings = {
        "parallelism.default": "1",
        # In the JVM's own process, Python is several times as fast as in one beside it.
        "python.execution-mode": "thread",
        "python.executable": sys.executable,
        "pipeline.object-reuse": "true",
        "execution.checkpointing.interval": "5 s",
        "execution.checkpointing.dir": checkpoints.as_uri(),
        "restart-strategy.type": "none",
        "rest.bind-address": "127.0.0.1",
    }
    config = Configuration()
    for name, value in settings.items():
        config.set_string(name, value)
    env = StreamExecutionEnvironment.get_execution_environment(config)
    files = FileSource.for_record_stream_format(StreamFormat.text_line_format(), str(source)).build()
    lines = env.from_source(files, WatermarkStrategy.no_watermarks(), "txns")
    # A line is parsed twice, so that only strings cross between Java and Python.
    keyed = lines.key_by(lambda line: orjson.loads(line)["account"], Types.STRING())
    sink = FileSink.for_row_format(str(output), Encoder.simple_string_encoder()).build()
    keyed.process(Balance(), Types.STRING()).sink_to(sink)
    env.execute("balance")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
