package weir.flink;

import java.nio.ByteBuffer;

/** Bytes on their way to native code, in a direct buffer that grows to fit. One thread uses it. */
final class Batch {
    /** How much is gathered before it is handed over. */
    private static final int FULL_BYTES = 256 << 10;

    private ByteBuffer buffer = ByteBuffer.allocateDirect(FULL_BYTES + (16 << 10));

    /** The buffer, with room for so many more bytes. */
    ByteBuffer reserve(int bytes) {
        if (buffer.remaining() < bytes) {
            int needed = Math.addExact(buffer.position(), bytes);
            buffer = ByteBuffer.allocateDirect(Math.max(needed, needed + needed / 2))
                    .put(buffer.flip());
        }
        return buffer;
    }

    ByteBuffer buffer() {
        return buffer;
    }

    int length() {
        return buffer.position();
    }

    boolean isFull() {
        return length() >= FULL_BYTES;
    }

    void clear() {
        buffer.clear();
    }
}
