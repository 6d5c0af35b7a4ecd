// From the host's calls, a batch at a time, to the operator's functions, a row at a time.
//
// No export returns a failure: `weir_fail_at` traps, and the host starts a new instance.

#include "call.h"

typedef weir_operator_types_failure_t failure;

static void enter(uint32_t row, uint32_t slot) {
    if (weir_row_arena.blocks.size > 0) weir_release(&weir_row_arena);
    weir_here = (weir_place){row, slot};
}

static bool finish(void) {
    weir_finish_state();
    weir_finish_output();
    weir_finish_call();
    enter(WEIR_NONE, WEIR_NONE);
    weir_release(&weir_batch_arena);
    return true;
}

static const weir_column *adopt_columns(const weir_operator_types_table_t *table) {
    weir_arena *arena = &weir_batch_arena;
    weir_column *columns = weir_arena_alloc(arena, table->columns.len * sizeof *columns);
    for (size_t field = 0; field < table->columns.len; field++) {
        weir_operator_types_column_t given = table->columns.ptr[field];
        columns[field] = (weir_column){weir_adopt_list(arena, given.present), weir_adopt_list(arena, given.ends),
                                       weir_adopt_list(arena, given.data)};
    }
    weir_adopt(arena, table->columns.ptr, table->columns.len);
    return columns;
}

bool exports_weir_operator_handler_process(uint32_t id, weir_operator_types_table_t *records,
                                           operator_list_u8_t *slot_list, failure *) {
    const weir_declaration *input = weir_declared[WEIR_ROLE_INPUT].all[id];
    const weir_column *columns = adopt_columns(records);
    weir_bytes slots = weir_adopt_list(&weir_batch_arena, *slot_list);
    void *record = weir_arena_alloc(&weir_batch_arena, input->type->size);
    for (uint32_t row = 0; row < records->rows; row++) {
        enter(row, slots.size > 0 ? weir_u32_at(slots, row) : WEIR_NONE);
        weir_read_row(input->type, columns, row, record);
        input->process(record);
    }
    return finish();
}

bool exports_weir_operator_handler_on_keys(uint32_t id, weir_operator_types_table_t *cause, uint32_t rows, failure *) {
    const weir_declaration *input = weir_declared[WEIR_ROLE_INPUT].all[id];
    if (!input->visit) weir_refuse("keys are to be visited, but input `%s` has no visitor", input->name);
    void *record = weir_arena_alloc(&weir_batch_arena, input->type->size);
    weir_read_row(input->type, adopt_columns(cause), 0, record);
    for (uint32_t row = 0; row < rows; row++) {
        enter(row, row);
        input->visit(record);
    }
    return finish();
}

bool exports_weir_operator_handler_on_timers(weir_operator_types_time_domain_t domain, uint32_t rows, failure *) {
    for (uint32_t row = 0; weir_on_timer && row < rows; row++) {
        enter(row, row);
        weir_on_timer((weir_timer){weir_time(), domain});
    }
    return finish();
}

bool exports_weir_operator_handler_on_windows(uint32_t rows, failure *) {
    for (uint32_t row = 0; row < rows; row++) {
        enter(row, row);
        weir_on_window(weir_current_window());
    }
    return finish();
}

bool exports_weir_operator_handler_merge(uint32_t id, operator_list_u8_t *target, operator_list_u8_t *source,
                                         operator_list_u8_t *merged, failure *) {
    const weir_declaration *state = weir_declared[WEIR_ROLE_STATE].all[id];
    void *so_far = weir_alloc(state->type->size), *other = weir_alloc(state->type->size);
    weir_decode(state, weir_adopt_list(&weir_row_arena, *target), so_far);
    weir_decode(state, weir_adopt_list(&weir_row_arena, *source), other);
    state->merge(so_far, other);
    weir_bytes bytes = weir_encode(state, so_far);
    // The bindings free a result that is not empty.
    *merged =
        (operator_list_u8_t){bytes.size ? memcpy(malloc(bytes.size), bytes.data, bytes.size) : nullptr, bytes.size};
    return finish();
}

bool exports_weir_operator_handler_check(uint32_t id, operator_list_u8_t *value, failure *) {
    const weir_declaration *state = weir_declared[WEIR_ROLE_STATE].all[id];
    weir_decode(state, weir_adopt_list(&weir_row_arena, *value), weir_alloc(state->type->size));
    return finish();
}

static bool run_hook(void (*hook)(void)) {
    enter(0, WEIR_NONE);
    if (hook) hook();
    return finish();
}

bool exports_weir_operator_handler_on_restore(failure *) {
    return run_hook(weir_on_restore);
}

bool exports_weir_operator_handler_on_finish(failure *) {
    return run_hook(weir_on_finish);
}
