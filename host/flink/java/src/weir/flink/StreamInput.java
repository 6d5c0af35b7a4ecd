package weir.flink;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import org.apache.flink.streaming.api.watermark.Watermark;
import org.apache.flink.streaming.runtime.streamrecord.StreamRecord;
import org.apache.flink.streaming.runtime.watermarkstatus.WatermarkStatus;

/** Gathers a stream's JSON records into batches, for weir to decode and route. */
final class StreamInput extends PartOperator<String> {
    private static final long serialVersionUID = 1;

    /** The longest that a record waits for others. */
    private static final long DELAY_MILLIS = 5;

    private final Bundle bundle;
    private final int position;
    private final Layout.Input input;
    /** That of the operators, which this one need not share. */
    private final int parallelism;

    private transient boolean isFlushScheduled;

    StreamInput(Bundle bundle, int position, Layout.Input input, int parallelism) {
        this.parallelism = parallelism;
        this.bundle = bundle;
        this.position = position;
        this.input = input;
    }

    @Override
    public void open() throws IOException {
        openOutlet(input.name(), parallelism);
        part = Native.openIntake(bundle.bytes(), parallelism, position, new byte[0][]);
        reportMetrics(() -> Native.intakeMetrics(part));
        // An input with no event time never holds the watermark back.
        outlet.setIdle(!input.isTimed());
    }

    @Override
    public void processElement(StreamRecord<String> record) {
        // In JSON a line break can only be white space.
        byte[] json = record.getValue().replace('\n', ' ').getBytes(UTF_8);
        batch.reserve(json.length + 1).put(json).put((byte) '\n');
        if (batch.isFull()) {
            flush();
        } else if (!isFlushScheduled) {
            isFlushScheduled = true;
            var clock = getProcessingTimeService();
            clock.registerTimer(clock.getCurrentProcessingTime() + DELAY_MILLIS, due -> {
                isFlushScheduled = false;
                flush();
            });
        }
    }

    @Override
    public void processWatermark(Watermark watermark) {
        flush();
        if (input.isTimed()) {
            outlet.watermark(watermark.getTimestamp(), false);
        }
    }

    @Override
    public void processWatermarkStatus(WatermarkStatus status) {
        flush();
        outlet.setIdle((status.isIdle() && input.mayIdle()) || !input.isTimed());
    }

    @Override
    public void prepareSnapshotPreBarrier(long checkpoint) {
        flush();
    }

    @Override
    public void finish() {
        flush();
    }

    private void flush() {
        if (batch.length() > 0) {
            Native.push(part, batch.buffer(), batch.length(), outlet);
            batch.clear();
        }
    }
}
