package weir.flink;

import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.function.ObjLongConsumer;

/**
 * A batch of rows, which is all that Flink sees of them. It is never changed.
 *
 * <p>For an operator, {@code channel} is its position and {@code bytes} are columns that only weir reads. For an
 * output, the channel is negative, and the bytes are {@code number} event times and then JSON lines, or the
 * frames of a topic's messages.
 *
 * @param number for an operator, a key that Flink takes to the task that the rows belong to
 */
record Packet(int channel, int number, byte[] bytes) {
    /** The position of the output that takes the bad records. */
    static final int DEAD_LETTERS = -1;

    static int channelOfOutput(int output) {
        return -2 - output;
    }

    int firstLine() {
        return number * Long.BYTES;
    }

    /** Gives each line, without its ending, and its event time or else {@link Long#MIN_VALUE}. */
    void forEachLine(ObjLongConsumer<byte[]> action) {
        ByteBuffer times = ByteBuffer.wrap(bytes, 0, firstLine());
        for (int start = firstLine(), end = start; end < bytes.length; end++) {
            if (bytes[end] == '\n') {
                byte[] line = Arrays.copyOfRange(bytes, start, end);
                action.accept(line, times.hasRemaining() ? times.getLong() : Long.MIN_VALUE);
                start = end + 1;
            }
        }
    }
}
