package weir.flink;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.UUID;

/**
 * Loads the native libraries that the jar carries.
 *
 * <p>Each job has a class loader of its own, and the JVM lets only one of those load a given path. So the files are
 * unpacked once for the process, and each class loader loads a hard link, which the system knows for the same library.
 */
final class NativeLibrary {
    private NativeLibrary() {}

    static void load() {
        String platform = System.getProperty("os.name") + "-" + System.getProperty("os.arch");
        try {
            // The first line tells this build from any other. The rest are the libraries, each after those it needs.
            List<String> index;
            try (InputStream in = open(platform, "index")) {
                index = new String(in.readAllBytes(), UTF_8).lines().toList();
            }
            List<String> libraries = index.subList(1, index.size());
            Path folder = unpack(platform, "weir.native." + index.get(0), libraries);
            for (String library : libraries) {
                Path link = Files.createLink(folder.resolve(UUID.randomUUID() + library), folder.resolve(library));
                // It stays, since the JVM goes by the path until it unloads this class.
                link.toFile().deleteOnExit();
                System.load(link.toString());
            }
        } catch (IOException cause) {
            throw new UncheckedIOException("weir's native library cannot be unpacked", cause);
        }
    }

    /** System properties are all that the class loaders share, so the folder is noted there. */
    private static Path unpack(String platform, String property, List<String> libraries) throws IOException {
        synchronized (property.intern()) {
            String known = System.getProperty(property);
            if (known != null && libraries.stream().allMatch(library -> Files.exists(Path.of(known, library)))) {
                return Path.of(known);
            }
            Path folder = Files.createTempDirectory("weir-native-");
            folder.toFile().deleteOnExit();
            for (String library : libraries) {
                folder.resolve(library).toFile().deleteOnExit();
                try (InputStream in = open(platform, library)) {
                    Files.copy(in, folder.resolve(library));
                }
            }
            System.setProperty(property, folder.toString());
            return folder;
        }
    }

    private static InputStream open(String platform, String name) throws IOException {
        InputStream in = NativeLibrary.class.getResourceAsStream("native/" + platform + "/" + name);
        if (in == null) {
            throw new IOException("this jar was not built for " + platform + "; run `make flink` on such a machine");
        }
        return in;
    }
}
