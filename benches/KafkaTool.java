import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.BufferedOutputStream;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.io.OutputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.*;
import java.util.concurrent.Future;
import org.apache.kafka.clients.admin.*;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.clients.producer.RecordMetadata;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.config.ConfigResource;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.apache.kafka.common.serialization.ByteArraySerializer;

/**
 * Kafka's own clients, for kafka_broker.py. Each line in is a request and each line out its answer, both JSON. Keys and
 * values are strings with a character for each byte.
 */
public class KafkaTool {
    static final ObjectMapper JSON = new ObjectMapper();

    record Message(int partition, long offset, long time, String key, String value) {}

    interface Taker {
        void take(ConsumerRecord<byte[], byte[]> record) throws Exception;
    }

    final String address;
    final Admin admin;
    /** The producers whose transactions have been left open, by topic. */
    final Map<String, KafkaProducer<byte[], byte[]>> open = new HashMap<>();

    KafkaTool(String address) {
        this.address = address;
        admin = Admin.create(Map.of("bootstrap.servers", address));
    }

    public static void main(String[] args) throws Exception {
        KafkaTool tool = new KafkaTool(args[0]);
        BufferedReader in = new BufferedReader(new InputStreamReader(System.in, UTF_8));
        for (String line; (line = in.readLine()) != null; ) {
            Map<String, Object> answer;
            try {
                answer = Collections.singletonMap("result", tool.answer(JSON.readTree(line)));
            } catch (Exception error) {
                answer = Map.of("error", error.toString());
            }
            System.out.writeBytes(JSON.writeValueAsBytes(answer));
            System.out.println();
        }
    }

    Object answer(JsonNode request) throws Exception {
        String topic = request.get("topic").asText();
        int partitions = request.path("partitions").asInt();
        return switch (request.get("request").asText()) {
            case "create" -> {
                NewTopic created = new NewTopic(topic, partitions, (short) 1).configs(strings(request.path("config")));
                yield admin.createTopics(List.of(created)).all().get();
            }
            case "grow" -> admin.createPartitions(Map.of(topic, NewPartitions.increaseTo(partitions))).all().get();
            case "delete" -> admin.deleteTopics(List.of(topic)).all().get();
            case "trim" -> {
                RecordsToDelete before = RecordsToDelete.beforeOffset(request.get("before").asLong());
                yield admin.deleteRecords(Map.of(new TopicPartition(topic, 0), before)).all().get();
            }
            case "configure" -> {
                List<AlterConfigOp> changes = new ArrayList<>();
                strings(request.get("config")).forEach((name, value) ->
                        changes.add(new AlterConfigOp(new ConfigEntry(name, value), AlterConfigOp.OpType.SET)));
                yield admin.incrementalAlterConfigs(Map.of(resource(topic), changes)).all().get();
            }
            case "setting" -> admin.describeConfigs(List.of(resource(topic))).all().get()
                    .get(resource(topic)).get(request.get("name").asText()).value();
            case "group" -> {
                Map<Integer, Long> offsets = new TreeMap<>();
                admin.listConsumerGroupOffsets(request.get("group").asText()).partitionsToOffsetAndMetadata().get()
                        .forEach((partition, saved) -> {
                            if (partition.topic().equals(topic)) offsets.put(partition.partition(), saved.offset());
                        });
                yield offsets.values();
            }
            case "produce" -> produce(topic, request);
            case "commit" -> {
                try (KafkaProducer<byte[], byte[]> producer = open.remove(topic)) {
                    producer.commitTransaction();
                }
                yield null;
            }
            case "load" -> load(topic, request.get("files"));
            case "consume" -> {
                List<Message> messages = new ArrayList<>();
                consume(topic, request.path("isolation").asText("read_committed"), record -> messages.add(new Message(
                        record.partition(), record.offset(), record.timestamp(), text(record.key()), text(record.value()))));
                yield messages;
            }
            case "dump" -> {
                try (OutputStream file = new BufferedOutputStream(Files.newOutputStream(Path.of(request.get("file").asText())))) {
                    consume(topic, "read_committed", record -> {
                        file.write(record.value());
                        file.write('\n');
                    });
                }
                yield null;
            }
            default -> throw new IllegalArgumentException("unknown request");
        };
    }

    /** Sends messages, in a transaction if that is given as "commit", "abort" or "open", and gives their partitions. */
    List<Integer> produce(String topic, JsonNode request) throws Exception {
        String transaction = request.path("transaction").textValue();
        Map<String, String> settings = strings(request.path("config"));
        if (transaction != null) settings.put("transactional.id", UUID.randomUUID().toString());
        KafkaProducer<byte[], byte[]> producer = producer(settings);
        if (transaction != null) {
            producer.initTransactions();
            producer.beginTransaction();
        }
        var sent = new ArrayList<Future<RecordMetadata>>();
        for (JsonNode message : request.get("messages")) {
            Integer partition = message.has("partition") ? message.get("partition").asInt() : null;
            Long time = message.has("time") ? message.get("time").asLong() : null;
            byte[] key = bytes(message.path("key").textValue()), value = bytes(message.path("value").textValue());
            sent.add(producer.send(new ProducerRecord<>(topic, partition, time, key, value)));
        }
        producer.flush();
        List<Integer> partitions = new ArrayList<>();
        for (var message : sent) partitions.add(message.get().partition());
        if ("commit".equals(transaction)) producer.commitTransaction();
        if ("abort".equals(transaction)) producer.abortTransaction();
        if ("open".equals(transaction)) open.put(topic, producer);
        else producer.close();
        return partitions;
    }

    /** Sends each file's lines to a partition of its own. */
    Void load(String topic, JsonNode files) throws Exception {
        try (KafkaProducer<byte[], byte[]> producer = producer(Map.of("batch.size", "262144"))) {
            for (int partition = 0; partition < files.size(); partition++) {
                try (BufferedReader lines = Files.newBufferedReader(Path.of(files.get(partition).asText()), ISO_8859_1)) {
                    for (String line; (line = lines.readLine()) != null; ) {
                        producer.send(new ProducerRecord<>(topic, partition, null, bytes(line)));
                    }
                }
            }
        }
        return null;
    }

    /** Reads all that the topic holds now. */
    void consume(String topic, String isolation, Taker taker) throws Exception {
        Map<String, Object> settings = Map.of(
                "bootstrap.servers", address,
                "isolation.level", isolation,
                "auto.offset.reset", "earliest",
                "allow.auto.create.topics", false,
                "max.poll.records", 10_000,
                "fetch.max.wait.ms", 10);
        try (var consumer = new KafkaConsumer<>(settings, new ByteArrayDeserializer(), new ByteArrayDeserializer())) {
            var partitions = consumer.partitionsFor(topic).stream().map(p -> new TopicPartition(topic, p.partition())).toList();
            consumer.assign(partitions);
            Map<TopicPartition, Long> ends = consumer.endOffsets(partitions);
            while (partitions.stream().anyMatch(partition -> consumer.position(partition) < ends.get(partition))) {
                for (ConsumerRecord<byte[], byte[]> record : consumer.poll(Duration.ofMillis(20))) taker.take(record);
            }
        }
    }

    KafkaProducer<byte[], byte[]> producer(Map<String, String> more) {
        // With one request at a time, a partition that is new cannot refuse the first batch and take the second.
        Map<String, Object> settings = new HashMap<>(Map.of(
                "bootstrap.servers", address, "retry.backoff.ms", 10, "max.in.flight.requests.per.connection", 1));
        settings.putAll(more);
        return new KafkaProducer<>(settings, new ByteArraySerializer(), new ByteArraySerializer());
    }

    static ConfigResource resource(String topic) {
        return new ConfigResource(ConfigResource.Type.TOPIC, topic);
    }

    static Map<String, String> strings(JsonNode object) {
        Map<String, String> strings = new HashMap<>();
        object.properties().forEach(entry -> strings.put(entry.getKey(), entry.getValue().asText()));
        return strings;
    }

    static byte[] bytes(String text) {
        return text == null ? null : text.getBytes(ISO_8859_1);
    }

    static String text(byte[] bytes) {
        return bytes == null ? null : new String(bytes, ISO_8859_1);
    }
}
