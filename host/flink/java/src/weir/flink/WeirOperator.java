package weir.flink;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;

/**
 * A weir component, or a whole job file, within a DataStream job. Records go in and come out as JSON objects.
 *
 * <pre>{@code
 * WeirOperator.Outputs fraud = WeirOperator.of(Path.of("fraud-rules/job.toml"))
 *         .input("txns", transactions)
 *         .input("rules", rules)
 *         .options("--backend", "rocksdb")
 *         .withDeadLetters()
 *         .addTo(environment);
 * fraud.output("alerts").print();
 * }</pre>
 *
 * <p>weir keys or broadcasts each input as the component and the job file say, so no stream needs {@code keyBy}.
 */
public final class WeirOperator {
    private final List<String> arguments = new ArrayList<>();
    private final Map<String, DataStream<String>> inputs = new LinkedHashMap<>();

    private WeirOperator() {}

    /** Takes a job file, a folder that has a {@code job.toml}, or a component. Only the client needs the files. */
    public static WeirOperator of(Path job) {
        return new WeirOperator().options(job.toAbsolutePath().toString());
    }

    /**
     * Feeds an input from a stream, in place of what the job file names. Event time is the input's {@code time} field,
     * and the watermarks are the stream's.
     */
    public WeirOperator input(String name, DataStream<String> records) {
        inputs.put(name, records);
        return options("--supplied", name);
    }

    /** Adds flags of the jar's command line, such as {@code "--key", "account"} or {@code "--backend", "rocksdb"}. */
    public WeirOperator options(String... flags) {
        arguments.addAll(List.of(flags));
        return this;
    }

    /** Sends bad records to {@link Outputs#deadLetters}. Otherwise the first one fails the job. */
    public WeirOperator withDeadLetters() {
        return options("--dead-letter", "-");
    }

    /**
     * Checks the job and adds it, at the environment's parallelism.
     *
     * @throws WeirException if the job file, a component or a flag is wrong
     */
    public Outputs addTo(StreamExecutionEnvironment environment) throws IOException {
        Bundle bundle = Bundle.gather(arguments);
        return new Outputs(new Graph(environment, bundle, Layout.of(bundle), inputs));
    }

    /** What the operator gives out. The paths that the job file has for its outputs are not used. */
    public static final class Outputs {
        private final Graph graph;

        private Outputs(Graph graph) {
            this.graph = graph;
        }

        /** The rows of the main output or of a side output, each with its event time as its timestamp. */
        public DataStream<String> output(String name) {
            List<String> names =
                    graph.layout().outputs().stream().map(Layout.Output::name).toList();
            if (!names.contains(name)) {
                throw new WeirException("there is no output `" + name + "`; the job has " + names);
            }
            if (graph.layout().outputs().get(names.indexOf(name)).topic() != null) {
                throw new WeirException(
                        "output `" + name + "` is a topic; to have its rows, add the options --output " + name + "=-");
            }
            return rows(graph.output(names.indexOf(name)));
        }

        /** The bad records, each with its cause. */
        public DataStream<String> deadLetters() {
            if (graph.layout().deadLetters() == null) {
                throw new WeirException("the operator has no dead letters; call withDeadLetters() first");
            }
            return rows(graph.deadLetters());
        }
    }

    static DataStream<String> rows(DataStream<Packet> packets) {
        return packets.transform("rows", Types.STRING, new Rows<>(line -> new String(line, UTF_8)));
    }
}
