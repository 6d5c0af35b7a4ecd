package weir.flink;

import java.io.IOException;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Supplier;
import org.apache.flink.metrics.MetricGroup;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.core.type.TypeReference;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.ObjectMapper;

/** weir's metrics as Flink's gauges. The task's thread reads them from weir, so a reporter never waits for a guest. */
final class Metrics {
    static final long REFRESH_MILLIS = 1000;

    private static final ObjectMapper JSON = new ObjectMapper();

    private final MetricGroup group;
    private final Supplier<byte[]> source;
    private final Map<String, Long> values = new ConcurrentHashMap<>();

    Metrics(MetricGroup operator, Supplier<byte[]> source) {
        this.group = operator.addGroup("weir");
        this.source = source;
    }

    void refresh() throws IOException {
        JSON.readValue(source.get(), new TypeReference<Map<String, Long>>() {}).forEach((name, value) -> {
            if (values.put(name, value) == null) {
                group.gauge(name, () -> values.get(name));
            }
        });
    }
}
