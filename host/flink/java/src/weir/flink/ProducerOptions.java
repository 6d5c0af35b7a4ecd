package weir.flink;

import java.util.Locale;
import java.util.Map;
import java.util.Properties;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Turns a connection's options, which are librdkafka's, into those of Kafka's Java producer. */
final class ProducerOptions {
    private static final Logger LOG = LoggerFactory.getLogger(ProducerOptions.class);

    /** The most that a broker allows by default. Flink's own default is above it. */
    private static final String TRANSACTION_TIMEOUT_MILLIS = "900000";

    /** As under {@code weir run}, it is for the topic to say what is too large. */
    private static final long LARGEST_MESSAGE_BYTES = 32 << 20;

    private ProducerOptions() {}

    static Properties of(Map<String, String> options) {
        Properties java = new Properties();
        java.put("transaction.timeout.ms", TRANSACTION_TIMEOUT_MILLIS);
        limitMessages(java, LARGEST_MESSAGE_BYTES);
        options.forEach((name, value) -> {
            switch (name) {
                case "bootstrap.servers",
                        "client.id",
                        "compression.type",
                        "linger.ms",
                        "batch.size",
                        "transaction.timeout.ms" -> java.put(name, value);
                case "compression.codec" -> java.put("compression.type", value);
                case "message.max.bytes" -> limitMessages(java, Long.parseLong(value.strip()));
                case "security.protocol" -> java.put(name, value.toUpperCase(Locale.ROOT));
                case "sasl.mechanism", "sasl.mechanisms" -> {
                    java.put("sasl.mechanism", value);
                    java.put("sasl.jaas.config", login(value, options));
                }
                case "sasl.username", "sasl.password" -> {}
                case "ssl.ca.location", "ssl.ca.pem" -> {
                    if (!value.equals("probe")) {
                        java.put("ssl.truststore.type", "PEM");
                        java.put(
                                name.endsWith("pem") ? "ssl.truststore.certificates" : "ssl.truststore.location",
                                value);
                    }
                }
                default -> {
                    if (name.contains("ssl.") || name.contains("sasl.")) {
                        throw new WeirException("on Flink, an output to Kafka cannot have the option `" + name + "`");
                    }
                    LOG.warn("Kafka's Java producer is not given the option `{}`", name);
                }
            }
        });
        return java;
    }

    private static void limitMessages(Properties java, long bytes) {
        java.put("max.request.size", Long.toString(bytes));
        java.put("buffer.memory", Long.toString(2 * Math.max(bytes, LARGEST_MESSAGE_BYTES)));
    }

    private static String login(String mechanism, Map<String, String> options) {
        String module =
                switch (mechanism) {
                    case "PLAIN" -> "plain.PlainLoginModule";
                    case "SCRAM-SHA-256", "SCRAM-SHA-512" -> "scram.ScramLoginModule";
                    default -> throw new WeirException("on Flink, an output to Kafka logs in by PLAIN or SCRAM only");
                };
        return "org.apache.kafka.common.security.%s required username=%s password=%s;"
                .formatted(module, quoted(options.get("sasl.username")), quoted(options.get("sasl.password")));
    }

    private static String quoted(String text) {
        if (text == null) {
            throw new WeirException("a login to Kafka needs `sasl.username` and `sasl.password`");
        }
        return '"'
                + text.replace("\\", "\\\\")
                        .replace("\"", "\\\"")
                        .replace("\n", "\\n")
                        .replace("\r", "\\r")
                + '"';
    }
}
