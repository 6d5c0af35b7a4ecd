package weir.flink;

import java.util.concurrent.ScheduledFuture;
import org.apache.flink.runtime.checkpoint.CheckpointOptions;
import org.apache.flink.runtime.state.CheckpointStreamFactory;
import org.apache.flink.runtime.state.StateInitializationContext;
import org.apache.flink.runtime.state.StateSnapshotContext;
import org.apache.flink.streaming.api.operators.OperatorSnapshotFutures;
import org.apache.flink.streaming.api.watermark.Watermark;
import org.apache.flink.streaming.runtime.streamrecord.StreamRecord;

/** Runs one task of a weir operator. Each packet is a batch already, so nothing waits here for a barrier. */
final class StageOperator extends PartOperator<Packet> {
    private static final long serialVersionUID = 1;

    private final Bundle bundle;
    private final int position;
    private final Layout.Operator operator;

    private transient TaskStates taskStates;
    private transient KeyGroups unwritten;
    private transient ScheduledFuture<?> alarm;
    private transient long alarmTime;

    StageOperator(Bundle bundle, int position, Layout.Operator operator) {
        this.bundle = bundle;
        this.position = position;
        this.operator = operator;
    }

    @Override
    protected boolean isUsingCustomRawKeyedState() {
        return true;
    }

    @Override
    public void initializeState(StateInitializationContext context) throws Exception {
        int task = getRuntimeContext().getTaskInfo().getIndexOfThisSubtask();
        String[] disks = getContainingTask().getEnvironment().getIOManager().getSpillingDirectoriesPaths();
        part = Native.prepare(bundle.bytes(), parallelism(), position, task, disks[task % disks.length]);
        taskStates = new TaskStates(context.getOperatorStateStore(), operator.taskStates());
        if (taskStates.restore(part)) {
            KeyGroups.restore(context.getRawKeyedStateInputs(), part);
        }
    }

    @Override
    public void open() throws InterruptedException {
        openOutlet(operator.id(), parallelism());
        part = Native.start(part, outlet);
        // The waiting is done here, so that cancelling the task can interrupt it.
        while (!Native.hasLoaded(part, outlet)) {
            Thread.sleep(1);
        }
        reportMetrics(() -> Native.workerMetrics(part));
        wake();
    }

    @Override
    public void processElement(StreamRecord<Packet> record) {
        byte[] columns = record.getValue().bytes();
        batch.clear();
        batch.reserve(columns.length).put(columns);
        wakeAt(Native.process(part, batch.buffer(), batch.length(), outlet));
    }

    @Override
    public void processWatermark(Watermark watermark) {
        wakeAt(Native.advance(part, watermark.getTimestamp(), outlet));
    }

    @Override
    public void finish() {
        Native.finish(part, outlet);
    }

    @Override
    public void snapshotState(StateSnapshotContext context) throws Exception {
        taskStates.save(part);
        var stream = context.getRawKeyedOperatorStateOutput();
        unwritten = new KeyGroups(Native.freeze(part), stream);
    }

    @Override
    public OperatorSnapshotFutures snapshotState(
            long checkpoint, long time, CheckpointOptions options, CheckpointStreamFactory storage) throws Exception {
        OperatorSnapshotFutures futures = super.snapshotState(checkpoint, time, options, storage);
        futures.setKeyedStateRawFuture(unwritten.before(futures.getKeyedStateRawFuture()));
        return futures;
    }

    private int parallelism() {
        return getRuntimeContext().getTaskInfo().getNumberOfParallelSubtasks();
    }

    private void wake() {
        alarmTime = Long.MAX_VALUE;
        wakeAt(Native.wake(part, outlet));
    }

    private void wakeAt(long time) {
        if (time < alarmTime) {
            if (alarm != null) {
                alarm.cancel(false);
            }
            alarmTime = time;
            alarm = getProcessingTimeService().registerTimer(time, due -> wake());
        }
    }
}
