// Does what each command says, for tests/test_sdk_c.py.

#include <assert.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#include "shared.h"

WEIR_ROW(Command, (weir_text, op), (int64_t, n), (weir_text, text));

WEIR_VALUE(price, weir_decimal);
WEIR_MAP(squares, int64_t, int64_t);

/// How many records this instance has handled, which shows whether the host has had to replace it.
static int64_t handled;

static void answer(int64_t n) {
    answers_emit((Answer){weir_format("%" PRId64, n)});
}

[[gnu::noinline]] static int64_t recurse(int64_t depth) {
    volatile char frame[4096] = {1};
    return depth == 0 ? 0 : recurse(depth - 1) + frame[0];
}

static void answer_squares_after(int64_t first) {
    for (int64_t n = -2; n <= 2; n++) squares_put(n, n * n);
    int64_t n, square;
    for (weir_cursor cursor = squares_after(first); squares_next(&cursor, &n, &square);) {
        squares_remove(n);
        answer(square);
    }
}

static void churn(size_t bytes) {
    weir_text big = {memset(weir_alloc(bytes), 'x', bytes), bytes}, read;
    note_set(big);
    assert(note_get(&read) && read.size == bytes && memcmp(read.data, big.data, bytes) == 0);
}

static void process(Command command) {
    handled++;
    weir_text op = command.op;
    int64_t n = command.n, pair[2] = {1, 2}, random;
    if (weir_text_is(op, "add")) answer(n + 1);
    if (weir_text_is(op, "subtract")) answer(n - 1);
    if (weir_text_is(op, "multiply")) answer(n * 3);
    if (weir_text_is(op, "negate")) answer(-n);
    if (weir_text_is(op, "divide")) answer(6 / n);
    if (weir_text_is(op, "shift")) answer(INT64_C(1) << n);
    if (weir_text_is(op, "cast")) answer((int64_t)pow(10, (double)n));
    if (weir_text_is(op, "index")) answer(pair[n]);
    if (weir_text_is(op, "null")) answer(*(n ? pair : nullptr));
    if (weir_text_is(op, "assert")) assert(n > 0);
    if (weir_text_is(op, "abort")) answer_and_abort();
    if (weir_text_is(op, "bare-abort")) (abort)();
    if (weir_text_is(op, "fail")) weir_fail("bad \xff byte %" PRId64, n);
    if (weir_text_is(op, "recurse")) answer(recurse(n));
    if (weir_text_is(op, "store-junk")) note_set(weir_text_of("\xff"));
    if (weir_text_is(op, "emit-junk")) answers_emit((Answer){weir_text_of("\xff")});
    if (weir_text_is(op, "price")) price_set(command.text);
    if (weir_text_is(op, "timer")) weir_register_timer(WEIR_EVENT_TIME, n);
    if (weir_text_is(op, "time")) answer(weir_time());
    if (weir_text_is(op, "swap")) swap_note(command.text);
    if (weir_text_is(op, "after")) answer_squares_after(n);
    if (weir_text_is(op, "churn")) churn((size_t)n);
    if (weir_text_is(op, "handled")) answer(handled);
    if (weir_text_is(op, "clock")) answer(time(nullptr));
    if (weir_text_is(op, "random")) answer(getentropy(&random, sizeof random) == 0 ? random : 0);
    if (weir_text_is(op, "print")) {
        printf("first %d\n", 1);
        weir_log(WEIR_ERROR, "second");
        fputs("third\n", stderr);
        printf("fourth, unfinished");
    }
}

WEIR_INPUT(commands, Command, process);
