// The SDK's encodings against wit/vectors.json, natively. All else is tested through the host, with real components.

#include <assert.h>
#include <setjmp.h>
#include <stdio.h>

#include "../src/codec.h"
#include "../src/text.h"

WEIR_ROW(Example, (int64_t, count), (weir_optional_text, name), (weir_optional_float, ratio));

static const char VECTORS[] = {
#embed "../../../wit/vectors.json" suffix(, 0)
};
static const Example EXAMPLES[] = {{.count = 1, .name = {{"ab", 2}, true}}, {.count = 258, .ratio = {1.5, true}}};
static const weir_declaration EXAMPLE_STATE = {.name = "example", .type = &weir_type_Example};

/// The vectors that have not been checked yet. The tests go through them in order.
static const char *unread = VECTORS;
static jmp_buf *on_failure;
static const char *failure;

void weir_fail_at(const char *, int, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    failure = weir_vformat(format, arguments).data;
    va_end(arguments);
    if (on_failure) longjmp(*on_failure, 1);
    fprintf(stderr, "%s\n", failure);
    exit(EXIT_FAILURE);
}

#define ASSERT_FAILS(statement, message)       \
    do {                                       \
        jmp_buf here;                          \
        on_failure = &here;                    \
        failure = "";                          \
        if (!setjmp(here)) statement;          \
        on_failure = nullptr;                  \
        assert(strcmp(failure, message) == 0); \
    } while (false)

/// Checks bytes against the next string of the vectors that follows `lead`.
static void expect(const char *lead, weir_bytes bytes) {
    weir_text hex = weir_text_of("");
    for (size_t at = 0; at < bytes.size; at++) hex = weir_format("%s%02x", hex.data, (uint8_t)bytes.data[at]);
    unread = strstr(unread, lead);
    assert(unread);
    unread += strlen(lead);
    if (!weir_text_is((weir_text){unread, strcspn(unread, "\"")}, hex.data)) {
        weir_fail("found %s at %.40s", hex.data, unread);
    }
}

static void assert_same(Example one, Example other) {
    assert(one.count == other.count && one.name.present == other.name.present);
    assert(weir_text_is(one.name.value, weir_c_string(other.name.value)));
    assert(one.ratio.present == other.ratio.present && one.ratio.value == other.ratio.value);
}

static void check_scalar(const weir_type *type, const void *value) {
    weir_declaration state = {.type = type};
    weir_bytes bytes = weir_encode(&state, value);
    expect("\"bytes\": \"", bytes);
    void *decoded = weir_alloc(type->size);
    weir_decode(&state, bytes, decoded);
    assert(memcmp(decoded, value, type->size) == 0);
}

static void check_key(const weir_type *type, const void *key) {
    weir_declaration state = {.key_type = type->fields->type};
    weir_bytes bytes = weir_encode_key(&state, key);
    expect("\"bytes\": \"", bytes);
    void *decoded = weir_alloc(type->size);
    weir_decode_key(&state, bytes, decoded);
    assert(memcmp(decoded, key, type->size) == 0);
}

static void scalars_and_map_keys_have_the_documented_bytes(void) {
    check_scalar(&weir_type_bool, &(bool){true});
    check_scalar(&weir_type_int64_t, &(int64_t){-2});
    check_scalar(&weir_type_int64_t, &(int64_t){(INT64_C(1) << 53) + 1});
    check_scalar(&weir_type_double, &(double){1.5});
    check_scalar(&weir_type_weir_decimal, &(weir_decimal){"-0.25", 5});
    check_scalar(&weir_type_weir_text, &(weir_text){"né", 3});
    check_scalar(&weir_type_weir_bytes, &(weir_bytes){"\0\xff", 2});
    check_scalar(&weir_type_weir_timestamp, &(weir_timestamp){1500});
    check_scalar(&weir_type_weir_json, &(weir_json){"[1]", 3});
    check_key(&weir_type_int64_t, &(int64_t){-1});
    check_key(&weir_type_int64_t, &(int64_t){1});
    check_key(&weir_type_weir_text, &(weir_text){"né", 3});
    assert(!strstr(unread, "\"bytes\": \""));
}

static void rows_are_written_to_and_read_from_the_documented_columns(void) {
    weir_column_builder built[3] = {};
    weir_column columns[3];
    for (size_t row = 0; row < 2; row++) weir_write_row(&weir_type_Example, built, &EXAMPLES[row]);
    for (size_t at = 0; at < 3; at++) {
        expect("\"present\": \"", columns[at].present = weir_contents(built[at].present));
        expect("\"ends\": \"", columns[at].ends = weir_contents(built[at].ends));
        expect("\"data\": \"", columns[at].data = weir_contents(built[at].data));
    }
    Example read;
    for (size_t row = 0; row < 2; row++) {
        weir_read_row(&weir_type_Example, columns, row, &read);
        assert_same(read, EXAMPLES[row]);
    }
}

static weir_bytes round_trip(Example row) {
    weir_bytes bytes = weir_encode(&EXAMPLE_STATE, &row);
    Example decoded;
    weir_decode(&EXAMPLE_STATE, bytes, &decoded);
    assert_same(decoded, row);
    return bytes;
}

static void stored_rows_have_the_documented_bytes(void) {
    expect("\"stored-rows\": [\"", round_trip(EXAMPLES[0]));
    expect(", \"", round_trip(EXAMPLES[1]));
}

static void text_of_any_length_survives_a_stored_row(void) {
    static char letters[20'000];
    for (size_t at = 0; at < sizeof letters; at++) letters[at] = (char)('a' + at % 26);
    for (size_t size = 0; size <= sizeof letters; size += size < 300 ? 1 : 19'700) {
        round_trip((Example){.name = {{letters, size}, true}, .ratio = {0.5, true}});
    }
}

static void a_value_that_does_not_fit_its_type_fails(void) {
    static Example row = {.name = {{"\xff", 1}, true}};
    ASSERT_FAILS(weir_encode(&EXAMPLE_STATE, &row), "state `example`: field `name` is not UTF-8");
    ASSERT_FAILS(weir_decode(&EXAMPLE_STATE, weir_text_of("abc"), &row),
                 "state `example`: a stored value is shorter than its type");
}

static void numbers_follow_the_syntax_of_json(void) {
    const char *good[] = {"0", "-0.10", "12e3", "1.5E-7"}, *bad[] = {"", "-", "01", "1.", ".5", "1e", "+1", "1 "};
    for (size_t at = 0; at < sizeof good / sizeof *good; at++) assert(weir_is_number(weir_text_of(good[at])));
    for (size_t at = 0; at < sizeof bad / sizeof *bad; at++) assert(!weir_is_number(weir_text_of(bad[at])));
}

static void what_is_not_utf8_is_mended(void) {
    // In turn: a stray byte, an overlong form, a surrogate, a point past the last, and a character cut short.
    const char *text = "é€😀 \x80 \xc0\xaf \xed\xa0\x80 \xf4\x90\x80\x80 \xe2\x82";
    assert(weir_text_is(weir_mended(weir_text_of(text)), "é€😀 ? ?? ??? ???? ??"));
}

int main(void) {
    scalars_and_map_keys_have_the_documented_bytes();
    rows_are_written_to_and_read_from_the_documented_columns();
    stored_rows_have_the_documented_bytes();
    text_of_any_length_survives_a_stored_row();
    a_value_that_does_not_fit_its_type_fails();
    numbers_follow_the_syntax_of_json();
    what_is_not_utf8_is_mended();
    puts("ok");
}
