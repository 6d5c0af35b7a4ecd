import java.io.BufferedOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.io.Serializable;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import org.apache.flink.api.common.eventtime.SerializableTimestampAssigner;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.common.functions.OpenContext;
import org.apache.flink.api.common.serialization.BulkWriter;
import org.apache.flink.api.common.state.*;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.connector.file.sink.FileSink;
import org.apache.flink.connector.file.src.FileSource;
import org.apache.flink.connector.file.src.reader.SimpleStreamFormat;
import org.apache.flink.connector.file.src.reader.StreamFormat;
import org.apache.flink.core.fs.FSDataInputStream;
import org.apache.flink.core.fs.Path;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.core.JsonFactory;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.core.JsonParser;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.functions.KeyedProcessFunction;
import org.apache.flink.streaming.api.functions.sink.filesystem.bucketassigners.BasePathBucketAssigner;
import org.apache.flink.util.Collector;

/** The five workloads of docs/performance.md on Apache Flink, written as a careful Flink user would. */
public class Peer {
    static final long SESSION_GAP = 30_000, WINDOW = 60_000;

    public static class Txn {
        public long id, amount, ts;
        public String account, merchant;
    }

    public static class Session {
        public long start, end, count, total;
    }

    static Txn readTxn(JsonParser json) throws IOException {
        if (json.nextToken() == null) return null;
        Txn txn = new Txn();
        for (String field; (field = json.nextFieldName()) != null; ) {
            json.nextToken();
            switch (field) {
                case "id" -> txn.id = json.getLongValue();
                case "account" -> txn.account = json.getText();
                case "merchant" -> txn.merchant = json.getText();
                case "amount" -> txn.amount = json.getLongValue();
                case "ts" -> txn.ts = json.getLongValue();
                default -> json.skipChildren();
            }
        }
        return txn;
    }

    /** Reads the next record, or gives null at the end. */
    interface JsonReader<T> extends Serializable {
        T read(JsonParser json) throws IOException;
    }

    /** Streams JSON straight from bytes to a POJO: no line strings, no tree, no reflection. */
    static class JsonFormat<T> extends SimpleStreamFormat<T> {
        final Class<T> type;
        final JsonReader<T> reader;

        JsonFormat(Class<T> type, JsonReader<T> reader) {
            this.type = type;
            this.reader = reader;
        }

        @Override
        public StreamFormat.Reader<T> createReader(Configuration config, FSDataInputStream in) throws IOException {
            JsonParser json = new JsonFactory().createParser(in);
            return new StreamFormat.Reader<>() {
                @Override
                public T read() throws IOException {
                    return reader.read(json);
                }

                @Override
                public void close() throws IOException {
                    json.close();
                }
            };
        }

        @Override
        public TypeInformation<T> getProducedType() {
            return Types.POJO(type);
        }
    }

    /** Flink's row format makes a system call per write; buffering here keeps the sink out of the measurement. */
    static class LineWriter implements BulkWriter<String> {
        final OutputStream out;

        LineWriter(OutputStream file) {
            out = new BufferedOutputStream(file, 1 << 16);
        }

        @Override
        public void addElement(String line) throws IOException {
            out.write(line.getBytes(StandardCharsets.UTF_8));
            out.write('\n');
        }

        @Override
        public void flush() throws IOException {
            out.flush();
        }

        @Override
        public void finish() throws IOException {
            out.flush();
        }
    }

    static class Balance extends KeyedProcessFunction<String, Txn, String> {
        ValueState<Long> balance;

        @Override
        public void open(OpenContext context) {
            balance = getRuntimeContext().getState(new ValueStateDescriptor<>("balance", Types.LONG));
        }

        @Override
        public void processElement(Txn txn, Context ctx, Collector<String> out) throws Exception {
            Long before = balance.value();
            long after = (before == null ? 0 : before) + txn.amount;
            balance.update(after);
            out.collect("{\"account\":\"" + txn.account + "\",\"balance\":" + after + "}");
        }
    }

    static class MerchantSpend extends KeyedProcessFunction<String, Txn, String> {
        MapState<String, Long> spend;

        @Override
        public void open(OpenContext context) {
            spend = getRuntimeContext().getMapState(new MapStateDescriptor<>("spend", Types.STRING, Types.LONG));
        }

        @Override
        public void processElement(Txn txn, Context ctx, Collector<String> out) throws Exception {
            Long before = spend.get(txn.merchant);
            long after = (before == null ? 0 : before) + txn.amount;
            spend.put(txn.merchant, after);
            out.collect("{\"account\":\"" + txn.account + "\",\"merchant\":\"" + txn.merchant + "\",\"total\":" + after + "}");
        }
    }

    static class Dedup extends KeyedProcessFunction<Long, Txn, String> {
        ValueState<Boolean> seen;

        @Override
        public void open(OpenContext context) {
            ValueStateDescriptor<Boolean> descriptor = new ValueStateDescriptor<>("seen", Types.BOOLEAN);
            descriptor.enableTimeToLive(StateTtlConfig.newBuilder(Duration.ofHours(1)).build());
            seen = getRuntimeContext().getState(descriptor);
        }

        @Override
        public void processElement(Txn txn, Context ctx, Collector<String> out) throws Exception {
            if (seen.value() != null) return;
            seen.update(true);
            out.collect("{\"id\":" + txn.id + ",\"amount\":" + txn.amount + "}");
        }
    }

    static class Sessions extends KeyedProcessFunction<String, Txn, String> {
        ValueState<Session> open;

        @Override
        public void open(OpenContext context) {
            open = getRuntimeContext().getState(new ValueStateDescriptor<>("session", Types.POJO(Session.class)));
        }

        @Override
        public void processElement(Txn txn, Context ctx, Collector<String> out) throws Exception {
            Session session = open.value();
            if (session != null) {
                ctx.timerService().deleteEventTimeTimer(session.end + SESSION_GAP);
                if (txn.ts > session.end + SESSION_GAP) {
                    emit(txn.account, session, out);
                    session = null;
                }
            }
            if (session == null) {
                session = new Session();
                session.start = txn.ts;
            }
            session.end = txn.ts;
            session.count++;
            session.total += txn.amount;
            open.update(session);
            ctx.timerService().registerEventTimeTimer(session.end + SESSION_GAP);
        }

        @Override
        public void onTimer(long time, OnTimerContext ctx, Collector<String> out) throws Exception {
            emit(ctx.getCurrentKey(), open.value(), out);
            open.clear();
        }

        static void emit(String account, Session s, Collector<String> out) {
            out.collect("{\"account\":\"" + account + "\",\"start\":" + s.start + ",\"end\":" + s.end
                    + ",\"count\":" + s.count + ",\"total\":" + s.total + "}");
        }
    }

    static class WindowMedian extends KeyedProcessFunction<String, Txn, String> {
        ListState<long[]> buffered;

        @Override
        public void open(OpenContext context) {
            buffered = getRuntimeContext().getListState(new ListStateDescriptor<>("buffered", long[].class));
        }

        @Override
        public void processElement(Txn txn, Context ctx, Collector<String> out) throws Exception {
            buffered.add(new long[] {txn.ts, txn.amount});
            ctx.timerService().registerEventTimeTimer(Math.floorDiv(txn.ts, WINDOW) * WINDOW + WINDOW - 1);
        }

        @Override
        public void onTimer(long last, OnTimerContext ctx, Collector<String> out) throws Exception {
            List<Long> amounts = new ArrayList<>();
            List<long[]> later = new ArrayList<>();
            for (long[] entry : buffered.get()) {
                if (entry[0] <= last) amounts.add(entry[1]);
                else later.add(entry);
            }
            buffered.update(later);
            Collections.sort(amounts);
            out.collect("{\"account\":\"" + ctx.getCurrentKey() + "\",\"start\":" + (last + 1 - WINDOW)
                    + ",\"count\":" + amounts.size() + ",\"median\":" + amounts.get((amounts.size() - 1) / 2) + "}");
        }
    }

    static StreamExecutionEnvironment environment(String backend, String parallelism, String checkpoints, String rocksMib) {
        Configuration config = new Configuration();
        config.setString("state.backend.type", backend.equals("heap") ? "hashmap" : "rocksdb");
        config.setString("parallelism.default", parallelism);
        config.setString("pipeline.object-reuse", "true");
        config.setString("pipeline.generic-types", "false");
        config.setString("execution.checkpointing.interval", "5 s");
        config.setString("execution.checkpointing.incremental", "true");
        config.setString("execution.checkpointing.dir", "file://" + checkpoints);
        config.setString("restart-strategy.type", "none");
        config.setString("taskmanager.memory.managed.size", rocksMib + " mb");
        config.setString("state.backend.rocksdb.use-bloom-filter", "true");
        config.setString("state.backend.rocksdb.timer-service.factory", "HEAP");
        // Whole index and filter blocks thrash a small cache.
        config.setString("state.backend.rocksdb.memory.partitioned-index-filters", String.valueOf(Integer.parseInt(rocksMib) < 1024));
        config.setString("rest.bind-address", "127.0.0.1");
        return StreamExecutionEnvironment.getExecutionEnvironment(config);
    }

    static <T> DataStream<T> read(StreamExecutionEnvironment env, String path, Class<T> type, JsonReader<T> reader,
            Duration disorder, SerializableTimestampAssigner<T> time) {
        return env.fromSource(
                FileSource.forRecordStreamFormat(new JsonFormat<>(type, reader), new Path(path)).build(),
                WatermarkStrategy.<T>forBoundedOutOfOrderness(disorder).withTimestampAssigner(time),
                "input");
    }

    static void write(DataStream<String> lines, String folder) {
        lines.sinkTo(FileSink.forBulkFormat(new Path(folder), (BulkWriter.Factory<String>) LineWriter::new)
                .withBucketAssigner(new BasePathBucketAssigner<>())
                .build());
    }

    /** Arguments: WORKLOAD heap|rocksdb PARALLELISM INPUT OUTPUT CHECKPOINTS ROCKSDB_MIB */
    public static void main(String[] args) throws Exception {
        StreamExecutionEnvironment env = environment(args[1], args[2], args[5], args[6]);
        DataStream<Txn> txns = read(env, args[3], Txn.class, Peer::readTxn, Duration.ofSeconds(5), (t, ts) -> t.ts);
        DataStream<String> lines = switch (args[0]) {
            case "balance" -> txns.keyBy(t -> t.account).process(new Balance());
            case "merchant-spend" -> txns.keyBy(t -> t.account).process(new MerchantSpend());
            case "dedup" -> txns.keyBy(t -> t.id).process(new Dedup());
            case "sessions" -> txns.keyBy(t -> t.account).process(new Sessions());
            case "window-median" -> txns.keyBy(t -> t.account).process(new WindowMedian());
            default -> throw new IllegalArgumentException("unknown workload " + args[0]);
        };
        write(lines, args[4]);
        env.execute(args[0]);
    }
}
