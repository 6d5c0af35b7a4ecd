package weir.flink;

import java.nio.ByteBuffer;

/**
 * The calls into weir. Each may throw a {@link WeirException}.
 *
 * <p>A {@code long} is the handle of a native object, which is freed by {@link #release} or by the call that consumes
 * it. Calls that give a time give that of the next {@link #wake}, or {@link Long#MAX_VALUE}.
 */
final class Native {
    /** What {@link #read} gives. */
    static final int READY = 0, WAITING = 1, ENDED = 2;

    static {
        NativeLibrary.load();
    }

    private Native() {}

    /** Reads the job file and the components that the command line, in UTF-8, leads to. */
    static native byte[] bundle(byte[][] arguments);

    /** Checks the job, and gives its {@link Layout} as JSON. */
    static native byte[] layout(byte[] bundle);

    /** Does nothing if the object has gone, or for 0. */
    static native void release(long handle);

    static native long openIntake(byte[] bundle, int parallelism, int input, byte[][] shares);

    /** Reads, decodes and routes at most one chunk of the intake's shares. */
    static native int read(long intake, Outlet outlet);

    /** Decodes and routes JSON lines. */
    static native void push(long intake, ByteBuffer lines, int length, Outlet outlet);

    /** The intake's shares, at their current positions. */
    static native byte[][] shares(long intake);

    /** Says that a checkpoint with these shares is complete. */
    static native void confirm(long intake, byte[][] shares);

    static native byte[] intakeMetrics(long intake);

    /** Begins a task of an operator, which takes its saved state and is then {@link #start}ed. */
    static native long prepare(byte[] bundle, int parallelism, int operator, int task, String directory);

    /** Checks that the job fits the state, and says whether it wants the rest of it. */
    static native boolean restoreHeader(long restoring, byte[] header);

    static native void restoreFrame(long restoring, byte[] frame);

    static native void restoreTaskItem(long restoring, String state, byte[] item);

    /** Consumes the task that was being restored, and gives its worker. */
    static native long start(long restoring, Outlet outlet);

    /** Reads on in the broadcast inputs, and says whether the worker has had all that they held at the start. */
    static native boolean hasLoaded(long worker, Outlet outlet);

    static native long process(long worker, ByteBuffer packet, int length, Outlet outlet);

    static native long advance(long worker, long watermark, Outlet outlet);

    static native long wake(long worker, Outlet outlet);

    static native void finish(long worker, Outlet outlet);

    static native byte[] workerMetrics(long worker);

    static native byte[] header(long worker);

    static native byte[][] taskItems(long worker, String state);

    /** Freezes the worker's keyed state, for any thread to {@link #write}. */
    static native long freeze(long worker);

    /** Consumes frozen state, and passes on its frames in order of key group. */
    static native void write(long frozen, KeyGroups groups);
}
