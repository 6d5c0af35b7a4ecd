package weir.flink;

import java.util.function.Supplier;
import org.apache.flink.streaming.api.operators.AbstractStreamOperator;
import org.apache.flink.streaming.api.operators.OneInputStreamOperator;
import org.apache.flink.streaming.api.watermark.Watermark;
import org.apache.flink.streaming.runtime.streamrecord.StreamRecord;
import org.apache.flink.streaming.runtime.watermarkstatus.WatermarkStatus;

/** A Flink operator around one native part of a job. */
abstract class PartOperator<T> extends AbstractStreamOperator<Packet> implements OneInputStreamOperator<T, Packet> {
    private static final long serialVersionUID = 1;

    protected transient long part;
    protected transient Outlet outlet;
    protected transient Batch batch;

    protected final void openOutlet(String name, int parallelism) {
        batch = new Batch();
        outlet = new Outlet(
                name,
                parallelism,
                packet -> output.collect(new StreamRecord<>(packet)),
                time -> output.emitWatermark(new Watermark(time)),
                isIdle -> output.emitWatermarkStatus(isIdle ? WatermarkStatus.IDLE : WatermarkStatus.ACTIVE));
    }

    protected final void reportMetrics(Supplier<byte[]> source) {
        Metrics gauges = new Metrics(getMetricGroup(), source);
        getProcessingTimeService().scheduleWithFixedDelay(now -> gauges.refresh(), 0, Metrics.REFRESH_MILLIS);
    }

    @Override
    public void close() throws Exception {
        Native.release(part);
        super.close();
    }
}
