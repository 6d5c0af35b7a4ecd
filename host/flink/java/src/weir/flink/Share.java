package weir.flink;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.util.List;
import java.util.UUID;
import org.apache.flink.api.connector.source.SourceSplit;
import org.apache.flink.core.io.SimpleVersionedSerializer;

/** A file, a folder or a partition, and how far it has been read: a line of JSON that only weir looks into. */
record Share(String json) implements SourceSplit {
    Share(byte[] json) {
        this(new String(json, UTF_8));
    }

    byte[] bytes() {
        return json.getBytes(UTF_8);
    }

    @Override
    public String splitId() {
        return UUID.nameUUIDFromBytes(bytes()).toString();
    }

    static final class Serializer implements SimpleVersionedSerializer<Share> {
        @Override
        public int getVersion() {
            return 1;
        }

        @Override
        public byte[] serialize(Share share) {
            return share.bytes();
        }

        @Override
        public Share deserialize(int version, byte[] bytes) {
            return new Share(bytes);
        }
    }

    static final class ListSerializer implements SimpleVersionedSerializer<List<Share>> {
        @Override
        public int getVersion() {
            return 1;
        }

        @Override
        public byte[] serialize(List<Share> shares) {
            return String.join("\n", shares.stream().map(Share::json).toList()).getBytes(UTF_8);
        }

        @Override
        public List<Share> deserialize(int version, byte[] bytes) {
            return new String(bytes, UTF_8).lines().map(Share::new).toList();
        }
    }
}
