package weir.flink;

import java.io.IOException;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import org.apache.flink.configuration.CheckpointingOptions;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.configuration.ExternalizedCheckpointRetention;
import org.apache.flink.configuration.PipelineOptions;
import org.apache.flink.configuration.PipelineOptionsInternal;
import org.apache.flink.configuration.ReadableConfig;
import org.apache.flink.configuration.StateBackendOptions;
import org.apache.flink.configuration.StateRecoveryOptions;
import org.apache.flink.core.fs.Path;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;

/** {@code flink run weir-flink.jar JOB.toml}: runs a job file on a cluster. {@code --help} lists the flags. */
public final class Main {
    private final StreamExecutionEnvironment environment = StreamExecutionEnvironment.getExecutionEnvironment();

    private Main() {}

    public static void main(String[] arguments) throws Exception {
        new Main().run(Bundle.gather(List.of(arguments)));
    }

    private void run(Bundle bundle) throws Exception {
        Layout layout = Layout.of(bundle);
        environment.configure(settings(layout.checkpoints()));
        Graph graph = new Graph(environment, bundle, layout, Map.of());
        for (int position = 0; position < layout.outputs().size(); position++) {
            Layout.Output output = layout.outputs().get(position);
            if (output.folder() != null) {
                write(graph.output(position), output.folder(), "output " + output.name());
            } else if (output.topic() != null) {
                TopicOutput.write(graph.output(position), output.topic(), "output " + output.name());
            } else {
                WeirOperator.rows(graph.output(position)).print(output.name());
            }
        }
        if (layout.deadLetters() != null) {
            write(graph.deadLetters(), layout.deadLetters(), "dead letters");
        }
        String ids = layout.operators().stream().map(Layout.Operator::id).collect(Collectors.joining(", "));
        environment.execute(
                environment.getConfiguration().getOptional(PipelineOptions.NAME).orElse("weir " + ids));
    }

    private Configuration settings(Layout.Checkpoints checkpoints) {
        Configuration settings = new Configuration();
        // weir keeps the state. Flink's own backend stays empty, and this one costs nothing then.
        settings.set(StateBackendOptions.STATE_BACKEND, "hashmap");
        settings.set(PipelineOptions.MAX_PARALLELISM, KeyGroups.COUNT);
        if (checkpoints == null) {
            return settings;
        }
        var directory = CheckpointingOptions.CHECKPOINTS_DIRECTORY;
        if (checkpoints.isLocationChosen()
                || environment.getConfiguration().getOptional(directory).isEmpty()) {
            String location = checkpoints.location();
            settings.set(directory, location.contains("://") ? location : new Path("file", "", location).toString());
        }
        return settings.set(
                        CheckpointingOptions.CHECKPOINTING_INTERVAL, Duration.ofMillis(checkpoints.intervalMillis()))
                .set(
                        CheckpointingOptions.MIN_PAUSE_BETWEEN_CHECKPOINTS,
                        Duration.ofMillis(checkpoints.minPauseMillis()))
                .set(CheckpointingOptions.CHECKPOINTING_TIMEOUT, Duration.ofMillis(checkpoints.timeoutMillis()))
                .set(CheckpointingOptions.MAX_RETAINED_CHECKPOINTS, checkpoints.keep())
                .set(
                        CheckpointingOptions.EXTERNALIZED_CHECKPOINT_RETENTION,
                        ExternalizedCheckpointRetention.RETAIN_ON_CANCELLATION);
    }

    private void write(DataStream<Packet> lines, String folder, String name) throws IOException {
        ReadableConfig given = environment.getConfiguration();
        // Under high availability the job has a fixed id, and this program is run again at each recovery.
        if (given.getOptional(StateRecoveryOptions.SAVEPOINT_PATH).isEmpty()
                && given.getOptional(PipelineOptionsInternal.PIPELINE_FIXED_JOB_ID)
                        .isEmpty()) {
            FolderOutput.checkUnused(folder);
        }
        lines.sinkTo(FolderOutput.sink(folder)).name(name).uid("weir " + name);
    }
}
