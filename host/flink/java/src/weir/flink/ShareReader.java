package weir.flink;

import java.io.IOException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.NavigableMap;
import java.util.TreeMap;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import org.apache.flink.api.common.eventtime.Watermark;
import org.apache.flink.api.connector.source.ReaderOutput;
import org.apache.flink.api.connector.source.SourceReader;
import org.apache.flink.api.connector.source.SourceReaderContext;
import org.apache.flink.core.io.InputStatus;

/** Has weir read one task's shares of a {@link SharedInput}, once it has them all. */
final class ShareReader implements SourceReader<Packet, Share> {
    private static final long POLL_MILLIS = 10;
    private static final int MOST_UNCONFIRMED = 16;

    private final SharedInput source;
    private final SourceReaderContext context;
    private final Metrics metrics;
    private final List<Share> shares = new ArrayList<>();
    /** The shares in each checkpoint that may yet complete. */
    private final NavigableMap<Long, byte[][]> unconfirmed = new TreeMap<>();

    private boolean hasAllShares;
    private long intake;
    private Outlet outlet;
    private long nextRefresh;

    ShareReader(SharedInput source, SourceReaderContext context) {
        this.source = source;
        this.context = context;
        this.metrics = new Metrics(context.metricGroup(), () -> Native.intakeMetrics(intake));
    }

    @Override
    public InputStatus pollNext(ReaderOutput<Packet> output) throws IOException {
        if (!hasAllShares) {
            return InputStatus.NOTHING_AVAILABLE;
        }
        if (outlet == null) {
            open(output);
        }
        if (shares.isEmpty()) {
            // A reader that has ended stands at the final watermark, which would count if the others went idle.
            outlet.setIdle(source.input().isEndless());
            return source.input().isEndless() ? InputStatus.NOTHING_AVAILABLE : InputStatus.END_OF_INPUT;
        }
        int pace = Native.read(intake, outlet);
        if (pace == Native.ENDED || System.currentTimeMillis() >= nextRefresh) {
            nextRefresh = System.currentTimeMillis() + Metrics.REFRESH_MILLIS;
            metrics.refresh();
        }
        return switch (pace) {
            case Native.READY -> InputStatus.MORE_AVAILABLE;
            case Native.WAITING -> InputStatus.NOTHING_AVAILABLE;
            default -> InputStatus.END_OF_INPUT;
        };
    }

    private void open(ReaderOutput<Packet> output) throws IOException {
        int parallelism = context.currentParallelism();
        outlet = new Outlet(
                source.input().name(),
                parallelism,
                output::collect,
                time -> output.emitWatermark(new Watermark(time)),
                isIdle -> {
                    if (isIdle) {
                        output.markIdle();
                    } else {
                        output.markActive();
                    }
                });
        if (!shares.isEmpty()) {
            byte[][] saved = shares.stream().map(Share::bytes).toArray(byte[][]::new);
            intake = Native.openIntake(source.bundle().bytes(), parallelism, source.position(), saved);
        }
    }

    @Override
    public CompletableFuture<Void> isAvailable() {
        return new CompletableFuture<Void>().completeOnTimeout(null, POLL_MILLIS, TimeUnit.MILLISECONDS);
    }

    @Override
    public List<Share> snapshotState(long checkpoint) {
        if (intake == 0) {
            return List.copyOf(shares);
        }
        byte[][] current = Native.shares(intake);
        unconfirmed.put(checkpoint, current);
        if (unconfirmed.size() > MOST_UNCONFIRMED) {
            unconfirmed.pollFirstEntry();
        }
        return Arrays.stream(current).map(Share::new).toList();
    }

    @Override
    public void notifyCheckpointComplete(long checkpoint) {
        if (unconfirmed.containsKey(checkpoint)) {
            Native.confirm(intake, unconfirmed.get(checkpoint));
        }
        unconfirmed.headMap(checkpoint, true).clear();
    }

    @Override
    public void addSplits(List<Share> more) {
        shares.addAll(more);
    }

    @Override
    public void notifyNoMoreSplits() {
        hasAllShares = true;
    }

    @Override
    public void start() {}

    @Override
    public void close() {
        Native.release(intake);
    }
}
