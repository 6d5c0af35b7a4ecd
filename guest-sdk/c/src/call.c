// What is known about the current row. Each of the host's columns is fetched at its first use in a call.

#include "call.h"

#include "text.h"

typedef struct setting {
    const char *name, *value;
    struct setting *next;
} setting;

weir_place weir_here = {WEIR_NONE, WEIR_NONE};

static struct fetched {
    weir_bytes key_ends, keys, times, watermarks, windows;
} fetched;

void weir_finish_call(void) {
    fetched = (struct fetched){};
}

static weir_bytes fetch(weir_bytes *column, void (*import)(operator_list_u8_t *)) {
    if (column->size == 0) {
        operator_list_u8_t list;
        import(&list);
        *column = weir_adopt_list(&weir_batch_arena, list);
    }
    return *column;
}

static weir_optional_timestamp time_here(weir_bytes *column, void (*import)(operator_list_u8_t *)) {
    weir_timestamp time = weir_here.row == WEIR_NONE ? INT64_MIN : weir_i64_at(fetch(column, import), weir_here.row);
    return time == INT64_MIN ? (weir_optional_timestamp){} : (weir_optional_timestamp){time, true};
}

weir_text weir_key(void) {
    if (weir_here.slot == WEIR_NONE) return weir_text_of("");
    if (fetched.key_ends.size == 0) {
        weir_operator_call_column_t keys;
        weir_operator_call_keys(&keys);
        fetched.key_ends = weir_adopt_list(&weir_batch_arena, keys.ends);
        fetched.keys = weir_adopt_list(&weir_batch_arena, keys.data);
    }
    return weir_span(fetched.key_ends, fetched.keys, weir_here.slot);
}

weir_timestamp weir_time(void) {
    weir_optional_timestamp time = time_here(&fetched.times, weir_operator_call_times);
    if (!time.present) weir_refuse("there is no event time here; name the input's `time` field in the job file");
    return time.value;
}

weir_optional_timestamp weir_watermark(void) {
    return time_here(&fetched.watermarks, weir_operator_call_watermarks);
}

weir_window weir_current_window(void) {
    if (!weir_on_window || weir_here.slot == WEIR_NONE) weir_refuse("there is no window here");
    weir_bytes bounds = fetch(&fetched.windows, weir_operator_call_windows);
    return (weir_window){weir_i64_at(bounds, 2 * weir_here.slot), weir_i64_at(bounds, 2 * weir_here.slot + 1)};
}

weir_timestamp weir_now(void) {
    return weir_operator_call_now();
}

static operator_tuple2_u32_u32_t task_and_parallelism(void) {
    operator_tuple2_u32_u32_t both;
    weir_operator_call_task(&both);
    return both;
}

uint32_t weir_task(void) {
    return task_and_parallelism().f0;
}

uint32_t weir_parallelism(void) {
    return task_and_parallelism().f1;
}

const char *weir_config(const char *name) {
    static setting *settings;
    for (const setting *known = settings; known; known = known->next) {
        if (strcmp(known->name, name) == 0) return known->value;
    }
    operator_string_t asked = weir_as_string(weir_mended(weir_text_of(name))), answer;
    const char *value = nullptr;
    if (weir_operator_call_config(&asked, &answer)) {
        value = strdup(weir_c_string(weir_adopt(&weir_row_arena, answer.ptr, answer.len)));
    }
    // Before the first row, the host has no job to answer from.
    if (weir_here.row != WEIR_NONE) {
        settings = memcpy(malloc(sizeof(setting)), &(setting){strdup(name), value, settings}, sizeof(setting));
    }
    return value;
}
