package weir.flink;

import java.io.IOException;
import org.apache.flink.api.common.serialization.SerializerConfig;
import org.apache.flink.api.common.typeutils.SimpleTypeSerializerSnapshot;
import org.apache.flink.api.common.typeutils.TypeSerializer;
import org.apache.flink.api.common.typeutils.TypeSerializerSnapshot;
import org.apache.flink.api.common.typeutils.base.TypeSerializerSingleton;
import org.apache.flink.api.java.typeutils.GenericTypeInfo;
import org.apache.flink.core.memory.DataInputView;
import org.apache.flink.core.memory.DataOutputView;

/** Tells Flink how to send a {@link Packet}, and that it need never copy one. */
final class PacketType extends GenericTypeInfo<Packet> {
    static final PacketType INSTANCE = new PacketType();

    private static final long serialVersionUID = 1;

    private PacketType() {
        super(Packet.class);
    }

    @Override
    public TypeSerializer<Packet> createSerializer(SerializerConfig config) {
        return new Serializer();
    }

    private static final class Serializer extends TypeSerializerSingleton<Packet> {
        private static final long serialVersionUID = 1;

        @Override
        public void serialize(Packet packet, DataOutputView out) throws IOException {
            out.writeInt(packet.channel());
            out.writeInt(packet.number());
            out.writeInt(packet.bytes().length);
            out.write(packet.bytes());
        }

        @Override
        public Packet deserialize(DataInputView in) throws IOException {
            Packet packet = new Packet(in.readInt(), in.readInt(), new byte[in.readInt()]);
            in.readFully(packet.bytes());
            return packet;
        }

        @Override
        public Packet deserialize(Packet reuse, DataInputView in) throws IOException {
            return deserialize(in);
        }

        @Override
        public void copy(DataInputView in, DataOutputView out) throws IOException {
            serialize(deserialize(in), out);
        }

        @Override
        public Packet copy(Packet packet) {
            return packet;
        }

        @Override
        public Packet copy(Packet packet, Packet reuse) {
            return packet;
        }

        @Override
        public boolean isImmutableType() {
            return true;
        }

        @Override
        public Packet createInstance() {
            return new Packet(0, 0, new byte[0]);
        }

        @Override
        public int getLength() {
            return -1;
        }

        @Override
        public TypeSerializerSnapshot<Packet> snapshotConfiguration() {
            return new Snapshot();
        }
    }

    /** Flink asks for one, though no packet is ever stored. */
    public static final class Snapshot extends SimpleTypeSerializerSnapshot<Packet> {
        public Snapshot() {
            super(Serializer::new);
        }
    }
}
