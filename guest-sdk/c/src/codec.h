// The byte layouts of wit/README.md. What is decoded points into the bytes that it came from.

#pragma once

#include "memory.h"

typedef struct {
    weir_bytes present, ends, data;
} weir_column;

typedef struct {
    weir_buffer present, ends, data;
} weir_column_builder;

static inline uint32_t weir_u32_at(weir_bytes words, size_t position) {
    uint32_t word;
    memcpy(&word, words.data + sizeof word * position, sizeof word);
    return word;
}

static inline int64_t weir_i64_at(weir_bytes words, size_t position) {
    int64_t word;
    memcpy(&word, words.data + sizeof word * position, sizeof word);
    return word;
}

/// One of the values in `data`, by the ends of them all.
static inline weir_bytes weir_span(weir_bytes ends, weir_bytes data, size_t position) {
    uint32_t start = position == 0 ? 0 : weir_u32_at(ends, position - 1);
    return (weir_bytes){data.data + start, weir_u32_at(ends, position) - start};
}

void weir_read_row(const weir_type *type, const weir_column *columns, size_t position, void *row);
void weir_write_row(const weir_type *type, weir_column_builder *columns, const void *row);

void weir_put_packed(weir_buffer *out, weir_bytes bytes);
/// Takes a packed byte string off the front of `rest`.
weir_bytes weir_take_packed(const weir_declaration *state, weir_bytes *rest);

/// A value's stored bytes, until the next value is encoded.
weir_bytes weir_encode(const weir_declaration *state, const void *value);
void weir_decode(const weir_declaration *state, weir_bytes bytes, void *value);

/// A map key's bytes, until the next key is encoded.
weir_bytes weir_encode_key(const weir_declaration *state, const void *key);
void weir_decode_key(const weir_declaration *state, weir_bytes bytes, void *key);
