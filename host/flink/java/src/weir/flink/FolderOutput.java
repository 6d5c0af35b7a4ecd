package weir.flink;

import java.io.BufferedOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.util.Arrays;
import org.apache.flink.api.common.serialization.BulkWriter;
import org.apache.flink.connector.file.sink.FileSink;
import org.apache.flink.core.fs.FileSystem;
import org.apache.flink.core.fs.Path;
import org.apache.flink.streaming.api.functions.sink.filesystem.OutputFileConfig;
import org.apache.flink.streaming.api.functions.sink.filesystem.bucketassigners.BasePathBucketAssigner;

/** Writes an output's lines through Flink's file sink, which commits a file for each task at each checkpoint. */
record FolderOutput(OutputStream file) implements BulkWriter<Packet> {
    static FileSink<Packet> sink(String folder) {
        BulkWriter.Factory<Packet> writers = file -> new FolderOutput(new BufferedOutputStream(file, 32 << 10));
        return FileSink.forBulkFormat(new Path(folder), writers)
                .withBucketAssigner(new BasePathBucketAssigner<>())
                .withOutputFileConfig(new OutputFileConfig("part", ".jsonl"))
                .build();
    }

    /** Refuses a folder with committed files, whose rows a job that starts anew would repeat. */
    static void checkUnused(String folder) throws IOException {
        Path path = new Path(folder);
        FileSystem files = path.getFileSystem();
        if (files.exists(path)
                && Arrays.stream(files.listStatus(path))
                        .anyMatch(file -> !file.getPath().getName().startsWith("."))) {
            throw new WeirException(folder + " has the files of another run\n"
                    + "  help: resume that run with `flink run -s SAVEPOINT`, or use a new folder");
        }
    }

    @Override
    public void addElement(Packet packet) throws IOException {
        file.write(packet.bytes(), packet.firstLine(), packet.bytes().length - packet.firstLine());
    }

    @Override
    public void flush() throws IOException {
        file.flush();
    }

    @Override
    public void finish() throws IOException {
        flush();
    }
}
