package weir.flink;

import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.Arrays;
import java.util.UUID;
import org.apache.flink.api.common.typeinfo.PrimitiveArrayTypeInfo;
import org.apache.flink.connector.base.DeliveryGuarantee;
import org.apache.flink.connector.kafka.sink.KafkaRecordSerializationSchema;
import org.apache.flink.connector.kafka.sink.KafkaSink;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.util.Collector;
import org.apache.kafka.clients.producer.ProducerRecord;

/**
 * Writes an output through Flink's Kafka sink. weir has made each row into a frame: the lengths of its key and its
 * value, which are negative where there is none, its time, and then the two.
 */
record TopicOutput(String topic) implements KafkaRecordSerializationSchema<byte[]> {
    private static final int HEADER_BYTES = 16;

    static void write(DataStream<Packet> packets, Layout.Topic topic, String name) {
        KafkaSink<byte[]> sink = KafkaSink.<byte[]>builder()
                .setKafkaProducerConfig(ProducerOptions.of(topic.options()))
                .setRecordSerializer(new TopicOutput(topic.name()))
                .setDeliveryGuarantee(
                        topic.isExactlyOnce() ? DeliveryGuarantee.EXACTLY_ONCE : DeliveryGuarantee.AT_LEAST_ONCE)
                // No two jobs may share this. A restored sink finds the transactions of its last prefix in its state.
                .setTransactionalIdPrefix("weir-" + UUID.randomUUID())
                .build();
        packets.flatMap(TopicOutput::split, PrimitiveArrayTypeInfo.BYTE_PRIMITIVE_ARRAY_TYPE_INFO)
                .name("messages")
                .sinkTo(sink)
                .name(name)
                .uid("weir topic " + name);
    }

    private static void split(Packet packet, Collector<byte[]> frames) {
        ByteBuffer bytes = ByteBuffer.wrap(packet.bytes()).order(ByteOrder.LITTLE_ENDIAN);
        for (int start = packet.firstLine(), end; start < bytes.limit(); start = end) {
            end = start + HEADER_BYTES + Math.max(0, bytes.getInt(start)) + Math.max(0, bytes.getInt(start + 4));
            frames.collect(Arrays.copyOfRange(packet.bytes(), start, end));
        }
    }

    @Override
    public ProducerRecord<byte[], byte[]> serialize(byte[] frame, KafkaSinkContext context, Long ignored) {
        ByteBuffer bytes = ByteBuffer.wrap(frame).order(ByteOrder.LITTLE_ENDIAN);
        int keyLength = bytes.getInt();
        int valueLength = bytes.getInt();
        long time = bytes.getLong();
        return new ProducerRecord<>(
                topic, null, time == 0 ? null : time, take(bytes, keyLength), take(bytes, valueLength));
    }

    private static byte[] take(ByteBuffer bytes, int length) {
        if (length < 0) {
            return null;
        }
        byte[] part = new byte[length];
        bytes.get(part);
        return part;
    }
}
