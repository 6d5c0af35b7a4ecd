package weir.flink;

import java.io.BufferedInputStream;
import java.io.DataInputStream;
import java.io.DataOutputStream;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.concurrent.FutureTask;
import java.util.concurrent.RunnableFuture;
import org.apache.flink.runtime.state.KeyGroupStatePartitionStreamProvider;
import org.apache.flink.runtime.state.KeyedStateCheckpointOutputStream;
import org.apache.flink.runtime.state.KeyedStateHandle;
import org.apache.flink.runtime.state.SnapshotResult;
import org.apache.flink.util.concurrent.FutureUtils;

/** weir's keyed state as Flink's raw keyed state: for each key group, frames after their lengths, and then a zero. */
final class KeyGroups {
    /** How many weir has, and so the maximum parallelism of every operator. */
    static final int COUNT = 1024;

    private final long frozen;
    private final KeyedStateCheckpointOutputStream stream;
    private final DataOutputStream out;
    private int current = -1;

    KeyGroups(long frozen, KeyedStateCheckpointOutputStream stream) {
        this.frozen = frozen;
        this.stream = stream;
        this.out = new DataOutputStream(stream);
    }

    static void restore(Iterable<KeyGroupStatePartitionStreamProvider> groups, long restoring) throws IOException {
        for (KeyGroupStatePartitionStreamProvider group : groups) {
            // Flink seeks to each group and closes the stream itself.
            DataInputStream in = new DataInputStream(new BufferedInputStream(group.getStream()));
            for (int length = in.readInt(); length != 0; length = in.readInt()) {
                byte[] frame = new byte[length];
                in.readFully(frame);
                Native.restoreFrame(restoring, frame);
            }
        }
    }

    /**
     * Puts the writing before Flink's own task that closes the stream. It then runs off the operator's thread, and its
     * failure fails the checkpoint, as that of a writer with a lease would not.
     */
    RunnableFuture<SnapshotResult<KeyedStateHandle>> before(RunnableFuture<SnapshotResult<KeyedStateHandle>> close) {
        return new FutureTask<>(() -> {
            Native.write(frozen, this);
            out.writeInt(0);
            return FutureUtils.runIfNotDoneAndGet(close);
        }) {
            @Override
            protected void done() {
                Native.release(frozen);
                // Unless it has run, this discards what has been written.
                close.cancel(true);
            }
        };
    }

    /** Called by native code. The buffer is gone once this returns. */
    void frame(int group, ByteBuffer frame) throws IOException {
        if (group != current) {
            if (current >= 0) {
                out.writeInt(0);
            }
            stream.startNewKeyGroup(group);
            current = group;
        }
        out.writeInt(frame.remaining());
        out.write(Outlet.copyOf(frame));
    }
}
