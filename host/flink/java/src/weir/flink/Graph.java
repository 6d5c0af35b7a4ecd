package weir.flink;

import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.apache.flink.api.common.RuntimeExecutionMode;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.api.connector.source.Source;
import org.apache.flink.configuration.ExecutionOptions;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.datastream.SingleOutputStreamOperator;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;

/** A job's inputs and operators, added to a Flink job. Its outputs are left as streams of packets. */
final class Graph {
    private final StreamExecutionEnvironment environment;
    private final Bundle bundle;
    private final Layout layout;
    /** An input that the operators' tasks read for themselves has null here. */
    private final List<DataStream<Packet>> inputs = new ArrayList<>();

    private final List<DataStream<Packet>> operators = new ArrayList<>();

    Graph(StreamExecutionEnvironment environment, Bundle bundle, Layout layout, Map<String, DataStream<String>> given) {
        this.environment = environment;
        this.bundle = bundle;
        this.layout = layout;
        if (environment.getCheckpointConfig().isUnalignedCheckpointsEnabled()) {
            throw new WeirException("weir needs aligned checkpoints, as a batch in flight cannot be rescaled");
        }
        if (environment.getConfiguration().get(ExecutionOptions.RUNTIME_MODE) != RuntimeExecutionMode.STREAMING) {
            throw new WeirException("weir needs `execution.runtime-mode: STREAMING`");
        }
        for (Layout.Input input : layout.inputs()) {
            inputs.add(addInput(inputs.size(), input, given.get(input.name())));
        }
        for (Layout.Operator operator : layout.operators()) {
            operators.add(addOperator(operators.size(), operator));
        }
    }

    Layout layout() {
        return layout;
    }

    DataStream<Packet> output(int position) {
        Layout.Output output = layout.outputs().get(position);
        return select(operators.get(output.operator()), Packet.channelOfOutput(position), output.name());
    }

    DataStream<Packet> deadLetters() {
        int channel = Packet.channelOfOutput(Packet.DEAD_LETTERS);
        var parts = Stream.concat(inputs.stream(), operators.stream()).filter(part -> part != null);
        return parts.map(part -> select(part, channel, "dead letters"))
                .reduce(Graph::union)
                .orElseThrow();
    }

    private DataStream<Packet> addInput(int position, Layout.Input input, DataStream<String> given) {
        String uid = "weir input " + input.name();
        return switch (input.kind()) {
            case SHARED -> named(read(new SharedInput(bundle, position, input), input.name()), uid);
            case SUPPLIED -> named(take(given, position, input), uid);
            case READ_BY_TASKS -> null;
        };
    }

    private SingleOutputStreamOperator<Packet> read(Source<Packet, ?, ?> source, String name) {
        return environment.fromSource(source, WatermarkStrategy.noWatermarks(), name, PacketType.INSTANCE);
    }

    /** At the stream's own parallelism, since spreading its records over tasks would lose their order. */
    private SingleOutputStreamOperator<Packet> take(DataStream<String> records, int position, Layout.Input input) {
        StreamInput gatherer = new StreamInput(bundle, position, input, environment.getParallelism());
        return records.transform(input.name(), PacketType.INSTANCE, gatherer).setParallelism(records.getParallelism());
    }

    private DataStream<Packet> addOperator(int position, Layout.Operator operator) {
        var senders = Stream.concat(
                operator.inputs().stream().map(inputs::get),
                operator.upstream().stream().map(operators::get));
        DataStream<Packet> packets = senders.map(sender -> select(sender, position, "to " + operator.id()))
                .reduce(Graph::union)
                .orElseThrow(() -> new WeirException(
                        "on a cluster, operator `" + operator.id() + "` needs an input besides broadcast ones"));
        StageOperator stage = new StageOperator(bundle, position, operator);
        return named(
                packets.keyBy(Packet::number, Types.INT).transform(operator.id(), PacketType.INSTANCE, stage),
                "weir operator " + operator.id());
    }

    /** Flink's savepoints know the part by its uid, as weir's know it by its id. */
    private static DataStream<Packet> named(SingleOutputStreamOperator<Packet> part, String uid) {
        return part.uid(uid).setMaxParallelism(KeyGroups.COUNT);
    }

    private static DataStream<Packet> select(DataStream<Packet> part, int channel, String name) {
        return part.filter(packet -> packet.channel() == channel).name(name).setParallelism(part.getParallelism());
    }

    @SuppressWarnings("unchecked")
    private static DataStream<Packet> union(DataStream<Packet> first, DataStream<Packet> second) {
        return first.union(second);
    }
}
