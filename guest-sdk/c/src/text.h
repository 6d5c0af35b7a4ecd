// Checking and formatting text.

#pragma once

#include <stdarg.h>
#include <weir.h>

/// How many bytes at the start are valid UTF-8.
size_t weir_valid_utf8(weir_bytes bytes);

/// Whether text is in JSON's number syntax.
bool weir_is_number(weir_text text);

[[gnu::format(printf, 1, 0)]] weir_text weir_vformat(const char *format, va_list arguments);

/// A copy with `?` for each byte that is not UTF-8, as the host takes no other string.
weir_text weir_mended(weir_bytes bytes);
