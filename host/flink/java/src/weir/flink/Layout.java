package weir.flink;

import java.io.IOException;
import java.io.Serializable;
import java.util.List;
import java.util.Map;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.ObjectMapper;

/** The graph that weir has planned for a job. {@code host/job/src/cluster/layout.rs} explains the fields. */
record Layout(
        List<Input> inputs,
        List<Operator> operators,
        List<Output> outputs,
        String deadLetters,
        Checkpoints checkpoints) {

    record Input(String name, Kind kind, boolean isTimed, boolean isEndless, boolean mayIdle, List<String> shares)
            implements Serializable {}

    enum Kind {
        SHARED,
        READ_BY_TASKS,
        SUPPLIED
    }

    record Operator(String id, List<Integer> inputs, List<Integer> upstream, List<TaskState> taskStates)
            implements Serializable {}

    record TaskState(String name, String kind) implements Serializable {}

    record Output(String name, int operator, String folder, Topic topic) {}

    record Topic(String name, Map<String, String> options, boolean isExactlyOnce) {}

    record Checkpoints(
            String location,
            boolean isLocationChosen,
            long intervalMillis,
            long minPauseMillis,
            long timeoutMillis,
            int keep) {}

    static Layout of(Bundle bundle) throws IOException {
        return new ObjectMapper().readValue(Native.layout(bundle.bytes()), Layout.class);
    }
}
