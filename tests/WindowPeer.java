import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import org.apache.flink.api.common.eventtime.Watermark;
import org.apache.flink.api.common.eventtime.WatermarkGenerator;
import org.apache.flink.api.common.eventtime.WatermarkOutput;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.java.tuple.Tuple3;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.datastream.KeyedStream;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.functions.windowing.ProcessWindowFunction;
import org.apache.flink.streaming.api.windowing.assigners.EventTimeSessionWindows;
import org.apache.flink.streaming.api.windowing.assigners.SlidingEventTimeWindows;
import org.apache.flink.streaming.api.windowing.assigners.TumblingEventTimeWindows;
import org.apache.flink.streaming.api.windowing.assigners.WindowAssigner;
import org.apache.flink.streaming.api.windowing.windows.TimeWindow;
import org.apache.flink.util.Collector;

/**
 * Flink's side of test_flink_windows.py. Arguments: BOUND_MS, then cases of the form CSV:KIND:MILLIS... It prints a
 * line for each window: the case's number, the key, the start, the end and the sorted items.
 */
public class WindowPeer {
    /** Flink's own generator emits on a timer, which would make the test depend on timing. */
    static class EveryRecord implements WatermarkGenerator<Tuple3<String, Long, Long>> {
        final long bound;

        EveryRecord(long bound) {
            this.bound = bound;
        }

        @Override
        public void onEvent(Tuple3<String, Long, Long> item, long time, WatermarkOutput output) {
            output.emitWatermark(new Watermark(time - bound - 1));
        }

        @Override
        public void onPeriodicEmit(WatermarkOutput output) {}
    }

    static class Describe extends ProcessWindowFunction<Tuple3<String, Long, Long>, String, String, TimeWindow> {
        private static final long serialVersionUID = 1;
        final int number;

        Describe(int number) {
            this.number = number;
        }

        @Override
        public void process(
                String key, Context context, Iterable<Tuple3<String, Long, Long>> items, Collector<String> out) {
            List<Long> numbers = new ArrayList<>();
            items.forEach(item -> numbers.add(item.f1));
            Collections.sort(numbers);
            TimeWindow window = context.window();
            out.collect(number + " " + key + " " + window.getStart() + " " + window.getEnd() + " " + numbers);
        }
    }

    static WindowAssigner<Object, TimeWindow> assigner(String[] words) {
        Duration[] spans = new Duration[words.length - 2];
        for (int at = 0; at < spans.length; at++) spans[at] = Duration.ofMillis(Long.parseLong(words[at + 2]));
        return switch (words[1]) {
            case "tumbling" -> TumblingEventTimeWindows.of(spans[0], spans[1]);
            case "sliding" -> SlidingEventTimeWindows.of(spans[0], spans[1], spans[2]);
            default -> EventTimeSessionWindows.withGap(spans[0]);
        };
    }

    static KeyedStream<Tuple3<String, Long, Long>, String> items(
            StreamExecutionEnvironment environment, String file, long bound) throws IOException {
        List<Tuple3<String, Long, Long>> items = Files.readAllLines(Path.of(file)).stream()
                .skip(1)
                .map(line -> line.split(","))
                .map(cells -> Tuple3.of(cells[0], Long.parseLong(cells[1]), Long.parseLong(cells[2])))
                .toList();
        WatermarkStrategy<Tuple3<String, Long, Long>> strategy = context -> new EveryRecord(bound);
        return environment.fromData(items)
                .assignTimestampsAndWatermarks(strategy.withTimestampAssigner((item, previous) -> item.f2))
                .keyBy(item -> item.f0);
    }

    public static void main(String[] args) throws Exception {
        Configuration config = new Configuration();
        config.setString("parallelism.default", "1");
        config.setString("rest.bind-address", "127.0.0.1");
        StreamExecutionEnvironment environment = StreamExecutionEnvironment.getExecutionEnvironment(config);
        for (int number = 0; number + 1 < args.length; number++) {
            String[] words = args[number + 1].split(":");
            DataStream<String> windows = items(environment, words[0], Long.parseLong(args[0]))
                    .window(assigner(words))
                    .process(new Describe(number));
            windows.print();
        }
        environment.execute();
    }
}
