package weir.flink;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.apache.flink.api.common.state.BroadcastState;
import org.apache.flink.api.common.state.ListState;
import org.apache.flink.api.common.state.ListStateDescriptor;
import org.apache.flink.api.common.state.MapStateDescriptor;
import org.apache.flink.api.common.state.OperatorStateStore;
import org.apache.flink.api.common.typeutils.base.ListSerializer;
import org.apache.flink.api.common.typeutils.base.StringSerializer;
import org.apache.flink.api.common.typeutils.base.array.BytePrimitiveArraySerializer;

/** The state that belongs to a task and not to keys, kept as bytes in Flink's operator state of the same kind. */
final class TaskStates {
    /** Stands beside the names of the broadcast states, which are never empty. */
    private static final String HEADER = "";

    private final Map<String, ListState<byte[]>> lists = new LinkedHashMap<>();
    private final List<String> broadcastNames = new ArrayList<>();
    private final BroadcastState<String, List<byte[]>> broadcast;

    TaskStates(OperatorStateStore store, List<Layout.TaskState> states) throws Exception {
        var items = new ListSerializer<>(BytePrimitiveArraySerializer.INSTANCE);
        broadcast = store.getBroadcastState(new MapStateDescriptor<>("weir", StringSerializer.INSTANCE, items));
        for (Layout.TaskState state : states) {
            String name = state.name();
            var list = new ListStateDescriptor<>(state.kind() + "/" + name, BytePrimitiveArraySerializer.INSTANCE);
            switch (state.kind()) {
                case "split-list" -> lists.put(name, store.getListState(list));
                case "union-list" -> lists.put(name, store.getUnionListState(list));
                default -> broadcastNames.add(name);
            }
        }
    }

    /** Hands weir what has been restored, and says whether it goes on from that. */
    boolean restore(long restoring) throws Exception {
        if (!broadcast.contains(HEADER)
                || !Native.restoreHeader(restoring, broadcast.get(HEADER).get(0))) {
            return false;
        }
        for (var state : broadcast.entries()) {
            state.getValue().forEach(item -> Native.restoreTaskItem(restoring, state.getKey(), item));
        }
        for (var state : lists.entrySet()) {
            state.getValue().get().forEach(item -> Native.restoreTaskItem(restoring, state.getKey(), item));
        }
        return true;
    }

    void save(long worker) throws Exception {
        broadcast.clear();
        broadcast.put(HEADER, List.of(Native.header(worker)));
        for (String name : broadcastNames) {
            broadcast.put(name, Arrays.asList(Native.taskItems(worker, name)));
        }
        for (var state : lists.entrySet()) {
            state.getValue().update(Arrays.asList(Native.taskItems(worker, state.getKey())));
        }
    }
}
