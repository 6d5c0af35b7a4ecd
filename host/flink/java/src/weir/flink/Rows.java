package weir.flink;

import org.apache.flink.streaming.api.operators.AbstractStreamOperator;
import org.apache.flink.streaming.api.operators.OneInputStreamOperator;
import org.apache.flink.streaming.runtime.streamrecord.StreamRecord;
import org.apache.flink.util.function.SerializableFunction;

/** Turns an output's packets into a record for each row, with its event time as the timestamp. */
final class Rows<T> extends AbstractStreamOperator<T> implements OneInputStreamOperator<Packet, T> {
    private static final long serialVersionUID = 1;

    private final SerializableFunction<byte[], T> convert;

    Rows(SerializableFunction<byte[], T> convert) {
        this.convert = convert;
    }

    @Override
    public void processElement(StreamRecord<Packet> packet) {
        packet.getValue().forEachLine((line, time) -> {
            T row = convert.apply(line);
            output.collect(time == Long.MIN_VALUE ? new StreamRecord<>(row) : new StreamRecord<>(row, time));
        });
    }
}
