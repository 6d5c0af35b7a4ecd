// The log, and the ways in which a record fails: on request, by an assertion, or by undefined behaviour.

#include <stdio.h>

#include "call.h"
#include "text.h"

/// The start of what the compiler passes to each handler of undefined behaviour.
typedef struct {
    const char *file;
    int line;
} source_location;

/// A line must reach the log before a trap can lose it.
[[gnu::constructor(101)]] static void unbuffer_stdout(void) {
    setvbuf(stdout, nullptr, _IONBF, 0);
}

void weir_log(weir_level level, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    operator_string_t message = weir_as_string(weir_mended(weir_vformat(format, arguments)));
    va_end(arguments);
    weir_operator_log_write(level, &message);
}

void weir_fail_at(const char *file, int line, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    weir_text message = weir_vformat(format, arguments);
    va_end(arguments);
    if (file) message = weir_format("%s:%d: %s", file, line, message.data);
    weir_operator_log_last_words(&(weir_operator_types_failure_t){{weir_here.row != WEIR_NONE, weir_here.row},
                                                                  weir_as_string(weir_mended(message))});
    __builtin_trap();
}

/// These two take the place of the C library's, whose messages would not reach the failure.
void(abort)(void) {
    weir_refuse("abort() was called");
}

void __assert_fail(const char *condition, const char *file, int line, const char *function) {
    weir_fail_at(file, line, "assertion `%s` failed in %s", condition, function);
}

/// The compiler calls these for the checks that `weir build` switches on. The operands that follow go unused.
#define HANDLER(check, message, ...)                                              \
    void __ubsan_handle_##check##_abort(const source_location *at, __VA_ARGS__) { \
        weir_fail_at(at->file, at->line, message);                                \
    }

HANDLER(add_overflow, "signed overflow in an addition", size_t, size_t)
HANDLER(sub_overflow, "signed overflow in a subtraction", size_t, size_t)
HANDLER(mul_overflow, "signed overflow in a multiplication", size_t, size_t)
HANDLER(negate_overflow, "signed overflow in a negation", size_t)
HANDLER(divrem_overflow, "a division by zero, or signed overflow in a division", size_t, size_t)
HANDLER(shift_out_of_bounds, "a shift is out of range", size_t, size_t)
HANDLER(float_cast_overflow, "a float does not fit the integer that it is cast to", size_t)
HANDLER(out_of_bounds, "an array index is out of bounds", size_t)
HANDLER(type_mismatch_v1, "a null pointer was used", size_t)
