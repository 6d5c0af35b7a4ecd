// What the SDK's files share about the operator and the current call.

#pragma once

#include <operator.h>

#include "codec.h"

/// An operator that declares none of these has null in their place.
[[gnu::weak]] void weir_on_timer(weir_timer timer);
[[gnu::weak]] void weir_on_window(weir_window window);
[[gnu::weak]] void weir_on_restore(void);
[[gnu::weak]] void weir_on_finish(void);

/// Stands for no row, and for no slot.
#define WEIR_NONE UINT32_MAX

typedef struct {
    uint32_t row, slot;
} weir_place;

/// The row that is being handled, and its slot.
extern weir_place weir_here;

typedef struct {
    const weir_declaration **all;
    uint32_t count;
} weir_declarations;

/// The inputs, the outputs and the states, each by id.
extern weir_declarations weir_declared[WEIR_ROLES];

/// Each of these hands the host what is pending, and forgets what pointed into the batch's arena.
void weir_finish_call(void), weir_finish_state(void), weir_finish_output(void);

static inline weir_bytes weir_adopt_list(weir_arena *arena, operator_list_u8_t list) {
    return weir_adopt(arena, list.ptr, list.len);
}

static inline operator_list_u8_t weir_as_list(weir_bytes bytes) {
    return (operator_list_u8_t){(uint8_t *)bytes.data, bytes.size};
}

static inline operator_string_t weir_as_string(weir_text text) {
    return (operator_string_t){(uint8_t *)text.data, text.size};
}
