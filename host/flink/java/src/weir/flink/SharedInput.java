package weir.flink;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.flink.api.connector.source.Boundedness;
import org.apache.flink.api.connector.source.Source;
import org.apache.flink.api.connector.source.SourceReader;
import org.apache.flink.api.connector.source.SourceReaderContext;
import org.apache.flink.api.connector.source.SplitEnumerator;
import org.apache.flink.api.connector.source.SplitEnumeratorContext;
import org.apache.flink.api.connector.source.SplitsAssignment;
import org.apache.flink.core.io.SimpleVersionedSerializer;

/**
 * An input of files or a Kafka topic. Flink deals out and checkpoints its shares, and weir's own sources read them.
 *
 * <p>Flink's file source hands out one file at a time, so one that is still waiting holds back no watermark and its
 * records come late. Here every task gets all its shares at the start. Flink's Kafka source would need a
 * native call for each message, to learn its time.
 */
record SharedInput(Bundle bundle, int position, Layout.Input input) implements Source<Packet, Share, List<Share>> {
    @Override
    public Boundedness getBoundedness() {
        return input.isEndless() ? Boundedness.CONTINUOUS_UNBOUNDED : Boundedness.BOUNDED;
    }

    @Override
    public SourceReader<Packet, Share> createReader(SourceReaderContext context) {
        return new ShareReader(this, context);
    }

    @Override
    public SplitEnumerator<Share, List<Share>> createEnumerator(SplitEnumeratorContext<Share> context) {
        return new Dealer(context, input.shares().stream().map(Share::new).toList());
    }

    @Override
    public SplitEnumerator<Share, List<Share>> restoreEnumerator(
            SplitEnumeratorContext<Share> context, List<Share> undealt) {
        return new Dealer(context, undealt);
    }

    @Override
    public SimpleVersionedSerializer<Share> getSplitSerializer() {
        return new Share.Serializer();
    }

    @Override
    public SimpleVersionedSerializer<List<Share>> getEnumeratorCheckpointSerializer() {
        return new Share.ListSerializer();
    }

    private static final class Dealer implements SplitEnumerator<Share, List<Share>> {
        private final SplitEnumeratorContext<Share> context;
        private final Map<Integer, List<Share>> undealt = new HashMap<>();

        Dealer(SplitEnumeratorContext<Share> context, List<Share> shares) {
            this.context = context;
            for (int number = 0; number < shares.size(); number++) {
                addSplitsBack(List.of(shares.get(number)), number % context.currentParallelism());
            }
        }

        @Override
        public void addReader(int task) {
            if (undealt.containsKey(task)) {
                context.assignSplits(new SplitsAssignment<>(Map.of(task, undealt.remove(task))));
            }
            context.signalNoMoreSplits(task);
        }

        @Override
        public void addSplitsBack(List<Share> shares, int task) {
            undealt.computeIfAbsent(task, none -> new ArrayList<>()).addAll(shares);
        }

        @Override
        public List<Share> snapshotState(long checkpoint) {
            return undealt.values().stream().flatMap(List::stream).toList();
        }

        @Override
        public void start() {}

        @Override
        public void handleSplitRequest(int task, String host) {}

        @Override
        public void close() {}
    }
}
