package weir.flink;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.function.Consumer;
import java.util.function.LongConsumer;
import org.apache.flink.runtime.state.KeyGroupRangeAssignment;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Takes what weir gives out, through the methods that native code calls back. Their buffers are weir's own memory, and
 * are gone once the call returns.
 */
final class Outlet {
    private static final Logger LOG = LoggerFactory.getLogger("weir.operator");

    private final String name;
    private final int[] keys;
    private final Consumer<Packet> packets;
    private final LongConsumer watermarks;
    private final Consumer<Boolean> idleness;
    private long watermark = Long.MIN_VALUE;
    private boolean isIdle;

    Outlet(String name, int parallelism, Consumer<Packet> packets, LongConsumer watermarks, Consumer<Boolean> idle) {
        this.name = name;
        this.keys = keysOfTasks(parallelism);
        this.packets = packets;
        this.watermarks = watermarks;
        this.idleness = idle;
    }

    /** For each task, a key that Flink gives to it. weir and Flink deal out key groups in the same ranges. */
    private static int[] keysOfTasks(int parallelism) {
        int[] keys = new int[parallelism];
        Arrays.setAll(keys, task -> {
            int key = 0;
            while (KeyGroupRangeAssignment.assignKeyToParallelOperator(key, KeyGroups.COUNT, parallelism) != task) {
                key++;
            }
            return key;
        });
        return keys;
    }

    void packet(int operator, int task, ByteBuffer columns) {
        packets.accept(new Packet(operator, keys[task], copyOf(columns)));
    }

    void lines(int output, int times, ByteBuffer timesAndLines) {
        packets.accept(new Packet(Packet.channelOfOutput(output), times, copyOf(timesAndLines)));
    }

    void watermark(long time, boolean isIdleAfter) {
        if (time > watermark) {
            setIdle(false);
            watermark = time;
            watermarks.accept(time);
        }
        setIdle(isIdleAfter);
    }

    void log(int level, ByteBuffer text) {
        String message = UTF_8.decode(text).toString();
        switch (level) {
            // weir passes on debug lines only under --verbose, and then they are wanted.
            case 0, 1 -> LOG.info("{}: {}", name, message);
            case 2 -> LOG.warn("{}: {}", name, message);
            default -> LOG.error("{}: {}", name, message);
        }
    }

    void setIdle(boolean isIdleNow) {
        if (isIdle != isIdleNow) {
            isIdle = isIdleNow;
            idleness.accept(isIdleNow);
        }
    }

    static byte[] copyOf(ByteBuffer buffer) {
        byte[] bytes = new byte[buffer.remaining()];
        buffer.get(bytes);
        return bytes;
    }
}
