// State and timers. Every write goes to a change list. Values are read from a load of all slots; lists, maps and large
// values are read with plain calls, once the list has been applied.

#include "call.h"

static constexpr size_t MOST_CHANGE_BYTES = 1 << 20;
/// A larger value is left to plain calls, which bounds what a batch keeps.
static constexpr size_t MOST_CELL_BYTES = 2 << 10;

/// The changes of wit/README.md.
typedef enum { CLEAR, SET, APPEND, PUT, REMOVE, TOUCH, REGISTER_TIMER = 7, DELETE_TIMER } change;

typedef struct {
    enum { NOTHING, KNOWN, UNKNOWN } status;
    /// Never overwritten, as text that has been read from it must stay as it was.
    weir_bytes bytes;
} cell;

/// One state as it was loaded, with the writes that have been made since.
typedef struct {
    cell *cells;
    bool report_reads;
} view;

static weir_buffer changes;
/// By state id, from the first read of a call.
static view *views;

static void apply_changes(void) {
    if (changes.size == 0) return;
    operator_list_u8_t list = weir_as_list(weir_contents(changes));
    weir_operator_bulk_apply(&list);
    changes.size = 0;
}

void weir_finish_state(void) {
    apply_changes();
    views = nullptr;
}

static void begin_change(change code, uint32_t subject, uint32_t slot) {
    if (changes.size >= MOST_CHANGE_BYTES) apply_changes();
    weir_append(&changes, &(uint64_t){code | (uint64_t)subject << 16 | (uint64_t)slot << 32}, 8);
}

static uint32_t slot_of(const weir_declaration *state) {
    if (state->kind >= WEIR_KIND_SPLIT_LIST) return 0;
    if (weir_here.slot == WEIR_NONE) weir_refuse("state `%s` is keyed, but there is no key here", state->name);
    return weir_here.slot;
}

/// The slot for a plain call, which must come after the pending changes.
static uint32_t plain_slot(const weir_declaration *state) {
    apply_changes();
    return slot_of(state);
}

static bool is_loaded(const weir_declaration *state) {
    return views && views[state->id].cells;
}

[[gnu::cold]] static void load(const weir_declaration *state) {
    size_t view_bytes = weir_declared[WEIR_ROLE_STATE].count * sizeof(view);
    if (!views) views = memset(weir_arena_alloc(&weir_batch_arena, view_bytes), 0, view_bytes);
    apply_changes();
    weir_operator_bulk_cells_t loaded;
    weir_operator_bulk_load(state->id, &loaded);
    weir_bytes status = weir_adopt_list(&weir_batch_arena, loaded.status);
    weir_bytes ends = weir_adopt_list(&weir_batch_arena, loaded.ends);
    weir_bytes data = weir_adopt_list(&weir_batch_arena, loaded.data);
    cell *cells = weir_arena_alloc(&weir_batch_arena, status.size * sizeof(cell));
    for (size_t slot = 0; slot < status.size; slot++) {
        cells[slot] = (cell){(uint8_t)status.data[slot], weir_span(ends, data, slot)};
    }
    views[state->id] = (view){cells, loaded.report_reads};
}

bool weir_value_get(const weir_declaration *state, void *value) {
    uint32_t slot = slot_of(state);
    if (!is_loaded(state)) load(state);
    cell found = views[state->id].cells[slot];
    if (found.status == NOTHING) return false;
    if (found.status == UNKNOWN) {
        operator_list_u8_t list;
        if (!weir_operator_state_value_get(state->id, plain_slot(state), &list)) return false;
        found.bytes = weir_adopt_list(&weir_row_arena, list);
    } else if (views[state->id].report_reads) {
        begin_change(TOUCH, state->id, slot);
    }
    weir_decode(state, found.bytes, value);
    return true;
}

void weir_value_set(const weir_declaration *state, const void *value) {
    uint32_t slot = slot_of(state);
    weir_bytes bytes = weir_encode(state, value);
    begin_change(SET, state->id, slot);
    weir_put_packed(&changes, bytes);
    if (!is_loaded(state)) return;
    views[state->id].cells[slot] =
        bytes.size > MOST_CELL_BYTES ? (cell){UNKNOWN, {}} : (cell){KNOWN, weir_arena_copy(&weir_batch_arena, bytes)};
}

void weir_clear(const weir_declaration *state) {
    uint32_t slot = slot_of(state);
    begin_change(CLEAR, state->id, slot);
    if (is_loaded(state)) views[state->id].cells[slot].status = NOTHING;
}

bool weir_is_empty(const weir_declaration *state) {
    return weir_operator_state_is_empty(state->id, plain_slot(state));
}

void weir_visit_keys(const weir_declaration *state) {
    weir_operator_state_visit_keys(state->id);
}

void weir_list_push(const weir_declaration *state, const void *element) {
    begin_change(APPEND, state->id, slot_of(state));
    weir_put_packed(&changes, weir_encode(state, element));
}

bool weir_list_next(const weir_declaration *state, weir_cursor *cursor, void *element) {
    while (cursor->page.size == 0) {
        if (cursor->is_last_page) return false;
        weir_operator_state_list_page_t page;
        weir_operator_state_list_read(state->id, plain_slot(state), cursor->next_page, &page);
        cursor->page = weir_adopt_list(&weir_row_arena, page.elements);
        cursor->is_last_page = !page.next.is_some;
        if (page.next.is_some) cursor->next_page = page.next.val;
    }
    weir_decode(state, weir_take_packed(state, &cursor->page), element);
    return true;
}

bool weir_map_get(const weir_declaration *state, const void *key, void *value) {
    operator_list_u8_t asked = weir_as_list(weir_encode_key(state, key)), found;
    if (!weir_operator_state_map_get(state->id, plain_slot(state), &asked, &found)) return false;
    weir_decode(state, weir_adopt_list(&weir_row_arena, found), value);
    return true;
}

void weir_map_put(const weir_declaration *state, const void *key, const void *value) {
    begin_change(PUT, state->id, slot_of(state));
    weir_put_packed(&changes, weir_encode_key(state, key));
    weir_put_packed(&changes, weir_encode(state, value));
}

void weir_map_remove(const weir_declaration *state, const void *key) {
    begin_change(REMOVE, state->id, slot_of(state));
    weir_put_packed(&changes, weir_encode_key(state, key));
}

weir_cursor weir_map_after(const weir_declaration *state, const void *key) {
    return (weir_cursor){.last_key = weir_arena_copy(&weir_row_arena, weir_encode_key(state, key)), .has_key = true};
}

bool weir_map_next(const weir_declaration *state, weir_cursor *cursor, void *key, void *value) {
    if (cursor->page.size == 0) {
        operator_list_u8_t after = weir_as_list(cursor->last_key), page;
        weir_operator_state_map_read(state->id, plain_slot(state), cursor->has_key ? &after : nullptr, &page);
        if (page.len == 0) return false;
        cursor->page = weir_adopt_list(&weir_row_arena, page);
    }
    cursor->last_key = weir_take_packed(state, &cursor->page);
    cursor->has_key = true;
    weir_decode_key(state, cursor->last_key, key);
    weir_decode(state, weir_take_packed(state, &cursor->page), value);
    return true;
}

static void change_timer(change code, weir_time_domain domain, weir_timestamp time) {
    if (!weir_on_timer) weir_refuse("a timer was set, but the operator has no `WEIR_ON_TIMER`");
    if (weir_here.slot == WEIR_NONE) weir_refuse("a timer belongs to a key, but there is no key here");
    begin_change(code, domain, weir_here.slot);
    weir_append(&changes, &time, sizeof time);
}

void weir_register_timer(weir_time_domain domain, weir_timestamp time) {
    change_timer(REGISTER_TIMER, domain, time);
}

void weir_delete_timer(weir_time_domain domain, weir_timestamp time) {
    change_timer(DELETE_TIMER, domain, time);
}
