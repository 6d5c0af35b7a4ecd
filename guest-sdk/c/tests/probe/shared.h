// Declarations that two files share.

#pragma once

#include <weir.h>

WEIR_ROW(Answer, (weir_text, text));
WEIR_OUTPUT(answers, Answer);
WEIR_VALUE(note, weir_text);

void swap_note(weir_text text);
void answer_and_abort(void);
