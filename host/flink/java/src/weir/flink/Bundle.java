package weir.flink;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.io.Serializable;
import java.util.List;
import java.util.zip.DeflaterOutputStream;
import java.util.zip.InflaterInputStream;

/** A job's arguments, file and components. It travels in the job's graph, so no machine but the client needs them. */
record Bundle(byte[] deflated) implements Serializable {
    static Bundle gather(List<String> arguments) throws IOException {
        byte[][] words = arguments.stream().map(word -> word.getBytes(UTF_8)).toArray(byte[][]::new);
        ByteArrayOutputStream deflated = new ByteArrayOutputStream();
        try (OutputStream out = new DeflaterOutputStream(deflated)) {
            out.write(Native.bundle(words));
        }
        return new Bundle(deflated.toByteArray());
    }

    byte[] bytes() throws IOException {
        try (InputStream in = new InflaterInputStream(new ByteArrayInputStream(deflated))) {
            return in.readAllBytes();
        }
    }
}
