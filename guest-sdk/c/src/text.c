#include "text.h"

#include <stdio.h>

#include "memory.h"

size_t weir_valid_utf8(weir_bytes bytes) {
    static const uint32_t least[] = {0, 0x80, 0x800, 0x10000};
    const uint8_t *data = (const uint8_t *)bytes.data;
    for (size_t at = 0; at < bytes.size; at++) {
        if (data[at] < 0x80) continue;
        size_t more = data[at] >= 0xf0 ? 3 : data[at] >= 0xe0 ? 2 : 1;
        if (data[at] < 0xc0 || data[at] >= 0xf8 || more >= bytes.size - at) return at;
        uint32_t point = data[at] & (0x3f >> more);
        for (size_t next = at + 1; next <= at + more; next++) {
            if ((data[next] & 0xc0) != 0x80) return at;
            point = point << 6 | (data[next] & 0x3f);
        }
        if (point < least[more] || point > 0x10ffff || (point >= 0xd800 && point <= 0xdfff)) return at;
        at += more;
    }
    return bytes.size;
}

/// Takes one of some characters off the front of `rest`.
static bool skip_one(weir_text *rest, const char *characters) {
    if (rest->size == 0 || !memchr(characters, *rest->data, strlen(characters))) return false;
    *rest = (weir_text){rest->data + 1, rest->size - 1};
    return true;
}

static bool skip_digits(weir_text *rest) {
    size_t before = rest->size;
    while (skip_one(rest, "0123456789")) continue;
    return rest->size < before;
}

bool weir_is_number(weir_text text) {
    skip_one(&text, "-");
    if (!skip_one(&text, "0") && !skip_digits(&text)) return false;
    if (skip_one(&text, ".") && !skip_digits(&text)) return false;
    if (!skip_one(&text, "eE")) return text.size == 0;
    skip_one(&text, "+-");
    return skip_digits(&text) && text.size == 0;
}

weir_text weir_vformat(const char *format, va_list arguments) {
    va_list again;
    va_copy(again, arguments);
    int size = vsnprintf(nullptr, 0, format, again);
    va_end(again);
    if (size < 0) weir_refuse("the format `%s` cannot be printed", format);
    char *data = weir_alloc((size_t)size + 1);
    vsnprintf(data, (size_t)size + 1, format, arguments);
    return (weir_text){data, (size_t)size};
}

weir_text weir_format(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    weir_text text = weir_vformat(format, arguments);
    va_end(arguments);
    return text;
}

const char *weir_c_string(weir_text text) {
    char *copy = weir_alloc(text.size + 1);
    weir_copy(copy, text.data, text.size);
    copy[text.size] = '\0';
    return copy;
}

weir_text weir_mended(weir_bytes bytes) {
    char *copy = (char *)weir_c_string(bytes);
    for (size_t at = 0; (at += weir_valid_utf8((weir_bytes){copy + at, bytes.size - at})) < bytes.size;) copy[at] = '?';
    return (weir_text){copy, bytes.size};
}
