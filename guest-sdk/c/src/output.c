// Emitted rows, gathered into columns whose buffers are kept from call to call.

#include "call.h"

static constexpr size_t MOST_PENDING_ROWS = 8192;

typedef struct {
    weir_column_builder *columns;
    weir_buffer origins;
} pending_rows;

/// By output id, from the first row that is emitted.
static pending_rows *pending;

[[gnu::cold]] static void make_pending(void) {
    weir_declarations outputs = weir_declared[WEIR_ROLE_OUTPUT];
    pending = calloc(outputs.count, sizeof(pending_rows));
    for (uint32_t id = 0; id < outputs.count; id++) {
        pending[id].columns = calloc(outputs.all[id]->type->count, sizeof(weir_column_builder));
    }
}

/// A buffer's contents, which stay in place until it is next written.
static operator_list_u8_t drain(weir_buffer *buffer) {
    operator_list_u8_t contents = weir_as_list(weir_contents(*buffer));
    buffer->size = 0;
    return contents;
}

static void flush_rows(const weir_declaration *output) {
    operator_list_u8_t origins = drain(&pending[output->id].origins);
    if (origins.len == 0) return;
    size_t count = output->type->count;
    weir_operator_types_column_t *columns = weir_alloc(count * sizeof *columns);
    for (size_t field = 0; field < count; field++) {
        weir_column_builder *built = &pending[output->id].columns[field];
        columns[field] = (typeof(*columns)){drain(&built->present), drain(&built->ends), drain(&built->data)};
    }
    weir_operator_output_emit(output->id, &(weir_operator_types_table_t){origins.len / 4, {columns, count}}, &origins);
}

void weir_emit(const weir_declaration *output, const void *row) {
    if (weir_here.row == WEIR_NONE) weir_refuse("output `%s`: no row can be emitted here", output->name);
    if (!pending) make_pending();
    pending_rows *rows = &pending[output->id];
    weir_write_row(output->type, rows->columns, row);
    weir_append(&rows->origins, &weir_here.row, 4);
    if (rows->origins.size == 4 * MOST_PENDING_ROWS) flush_rows(output);
}

void weir_finish_output(void) {
    weir_declarations outputs = weir_declared[WEIR_ROLE_OUTPUT];
    for (uint32_t id = 0; pending && id < outputs.count; id++) flush_rows(outputs.all[id]);
}
