import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.common.functions.OpenContext;
import org.apache.flink.api.common.serialization.AbstractDeserializationSchema;
import org.apache.flink.api.common.state.ValueState;
import org.apache.flink.api.common.state.ValueStateDescriptor;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.api.java.tuple.Tuple2;
import org.apache.flink.connector.base.DeliveryGuarantee;
import org.apache.flink.connector.kafka.sink.KafkaRecordSerializationSchema;
import org.apache.flink.connector.kafka.sink.KafkaSink;
import org.apache.flink.connector.kafka.source.KafkaSource;
import org.apache.flink.connector.kafka.source.enumerator.initializer.OffsetsInitializer;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.core.JsonFactory;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.core.JsonParser;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.functions.KeyedProcessFunction;
import org.apache.flink.util.Collector;
import org.apache.kafka.clients.producer.ProducerRecord;

/** The balance workload on Apache Flink, from Kafka to Kafka and exactly once, tuned as Peer is. */
public class KafkaPeer {
    static class TxnSchema extends AbstractDeserializationSchema<Peer.Txn> {
        static final JsonFactory JSON = new JsonFactory();

        @Override
        public Peer.Txn deserialize(byte[] value) throws IOException {
            try (JsonParser json = JSON.createParser(value)) {
                return Peer.readTxn(json);
            }
        }
    }

    static class Balance extends KeyedProcessFunction<String, Peer.Txn, Tuple2<String, Long>> {
        ValueState<Long> balance;

        @Override
        public void open(OpenContext context) {
            balance = getRuntimeContext().getState(new ValueStateDescriptor<>("balance", Types.LONG));
        }

        @Override
        public void processElement(Peer.Txn txn, Context ctx, Collector<Tuple2<String, Long>> out) throws Exception {
            Long before = balance.value();
            long after = (before == null ? 0 : before) + txn.amount;
            balance.update(after);
            out.collect(Tuple2.of(txn.account, after));
        }
    }

    record UpdateSchema(String topic) implements KafkaRecordSerializationSchema<Tuple2<String, Long>> {
        @Override
        public ProducerRecord<byte[], byte[]> serialize(Tuple2<String, Long> update, KafkaSinkContext context, Long time) {
            String value = "{\"account\":\"" + update.f0 + "\",\"balance\":" + update.f1 + "}";
            return new ProducerRecord<>(topic, update.f0.getBytes(StandardCharsets.UTF_8), value.getBytes(StandardCharsets.UTF_8));
        }
    }

    /** Arguments: BROKER INPUT_TOPIC OUTPUT_TOPIC PARALLELISM CHECKPOINTS */
    public static void main(String[] args) throws Exception {
        StreamExecutionEnvironment env = Peer.environment("heap", args[3], args[4], "1024");
        KafkaSource<Peer.Txn> source = KafkaSource.<Peer.Txn>builder()
                .setBootstrapServers(args[0])
                .setTopics(args[1])
                .setGroupId(args[2])
                .setStartingOffsets(OffsetsInitializer.earliest())
                .setBounded(OffsetsInitializer.latest())
                .setValueOnlyDeserializer(new TxnSchema())
                .setProperty("isolation.level", "read_committed")
                .setProperty("max.poll.records", "5000")
                .build();
        KafkaSink<Tuple2<String, Long>> sink = KafkaSink.<Tuple2<String, Long>>builder()
                .setBootstrapServers(args[0])
                .setRecordSerializer(new UpdateSchema(args[2]))
                .setDeliveryGuarantee(DeliveryGuarantee.EXACTLY_ONCE)
                .setTransactionalIdPrefix(args[2])
                .setProperty("transaction.timeout.ms", "600000")
                // The default batches of 16 KiB, and the metrics of each client, would cost Flink needlessly.
                .setProperty("batch.size", "524288")
                .setProperty("linger.ms", "50")
                .setProperty("register.producer.metrics", "false")
                .build();
        WatermarkStrategy<Peer.Txn> times =
                WatermarkStrategy.<Peer.Txn>forBoundedOutOfOrderness(Duration.ofSeconds(5)).withTimestampAssigner((t, ts) -> t.ts);
        env.fromSource(source, times, "txns").keyBy(t -> t.account).process(new Balance()).sinkTo(sink);
        env.execute("balance");
    }
}
