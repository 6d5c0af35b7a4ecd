import java.io.File;
import java.time.Duration;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.common.serialization.SimpleStringEncoder;
import org.apache.flink.connector.file.sink.FileSink;
import org.apache.flink.connector.file.src.FileSource;
import org.apache.flink.connector.file.src.reader.TextLineInputFormat;
import org.apache.flink.core.fs.Path;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.functions.ProcessFunction;
import org.apache.flink.streaming.api.functions.sink.filesystem.rollingpolicies.OnCheckpointRollingPolicy;
import org.apache.flink.util.Collector;
import weir.flink.WeirOperator;

/**
 * A DataStream job around a weir job. Arguments: JOB OUTPUT...
 *
 * <p>Each folder in {@code in} is watched and feeds the input of its name. Rows go to {@code out/OUTPUT}. If there
 * is a file {@code may-idle}, a silent stream goes idle.
 */
public class StreamJob {
    private static final Pattern TIME = Pattern.compile("\"(?:ts|time)\":(\\d+)");

    public static void main(String[] arguments) throws Exception {
        StreamExecutionEnvironment environment = StreamExecutionEnvironment.getExecutionEnvironment();
        environment.enableCheckpointing(200);
        WeirOperator operator = WeirOperator.of(new File(arguments[0]).toPath()).options("--backend", "rocksdb").withDeadLetters();
        for (File folder : new File("in").listFiles()) {
            var files = FileSource.forRecordStreamFormat(new TextLineInputFormat(), Path.fromLocalFile(folder))
                    .monitorContinuously(Duration.ofMillis(50));
            var watermarks = WatermarkStrategy.<String>forMonotonousTimestamps().withTimestampAssigner((line, none) -> {
                Matcher time = TIME.matcher(line);
                return time.find() ? Long.parseLong(time.group(1)) : 0;
            });
            if (new File("may-idle").exists()) {
                watermarks = watermarks.withIdleness(Duration.ofMillis(200));
            }
            var lines = environment.fromSource(files.build(), WatermarkStrategy.noWatermarks(), folder.getName());
            operator.input(folder.getName(), lines.setParallelism(1).assignTimestampsAndWatermarks(watermarks).setParallelism(1));
        }
        WeirOperator.Outputs outputs = operator.addTo(environment);
        for (int output = 1; output < arguments.length; output++) {
            write(outputs.output(arguments[output]), arguments[output]);
        }
        write(outputs.deadLetters(), "dead");
        environment.execute();
    }

    private static void write(DataStream<String> rows, String name) {
        DataStream<String> stamped = rows.process(new ProcessFunction<>() {
            @Override
            public void processElement(String row, Context context, Collector<String> out) {
                out.collect("{\"at\":" + context.timestamp() + ",\"row\":" + row + "}");
            }
        });
        stamped.sinkTo(FileSink.<String>forRowFormat(Path.fromLocalFile(new File("out", name)), new SimpleStringEncoder<>())
                .withRollingPolicy(OnCheckpointRollingPolicy.build())
                .build());
    }
}
