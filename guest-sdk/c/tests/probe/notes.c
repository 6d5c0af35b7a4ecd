#include "shared.h"

/// Emits the old note only once the new one has replaced it.
void swap_note(weir_text text) {
    weir_text old = weir_text_of("none");
    note_get(&old);
    note_set(text);
    answers_emit((Answer){old});
}

void answer_and_abort(void) {
    answers_emit((Answer){weir_text_of("spoilt")});
    abort();
}
