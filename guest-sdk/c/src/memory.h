// Buffers that grow, and arenas that are freed at once.

#pragma once

#include <weir.h>

/// Fails the record for a cause that has no place in the operator's source.
#define weir_refuse(...) weir_fail_at(nullptr, 0, __VA_ARGS__)

typedef struct {
    char *data;
    size_t size, capacity;
} weir_buffer;

typedef struct {
    char *next;
    size_t room;
    /// Pointers from `malloc`.
    weir_buffer blocks;
} weir_arena;

/// Released after each row, and after each batch.
extern weir_arena weir_row_arena, weir_batch_arena;

void weir_grow(weir_buffer *buffer, size_t more);
void *weir_arena_alloc(weir_arena *arena, size_t size);
/// Has an arena free memory from `malloc`, such as a list that the host has passed.
weir_bytes weir_adopt(weir_arena *arena, void *data, size_t size);
void weir_release(weir_arena *arena);

/// WebAssembly's `memory.copy` is a call into the host, so a few bytes go faster as two moves that may overlap.
static inline void weir_copy(char *target, const char *source, size_t size) {
    if (size > 16) {
        memcpy(target, source, size);
    } else if (size >= 8) {
        memcpy(target, source, 8);
        memcpy(target + size - 8, source + size - 8, 8);
    } else if (size >= 4) {
        memcpy(target, source, 4);
        memcpy(target + size - 4, source + size - 4, 4);
    } else if (size > 0) {
        target[0] = source[0];
        target[size / 2] = source[size / 2];
        target[size - 1] = source[size - 1];
    }
}

static inline void weir_append(weir_buffer *buffer, const void *data, size_t size) {
    if (size >= buffer->capacity - buffer->size) weir_grow(buffer, size);
    weir_copy(buffer->data + buffer->size, data, size);
    buffer->size += size;
}

static inline weir_bytes weir_contents(weir_buffer buffer) {
    return (weir_bytes){buffer.data, buffer.size};
}

static inline weir_bytes weir_arena_copy(weir_arena *arena, weir_bytes bytes) {
    char *copy = weir_arena_alloc(arena, bytes.size);
    weir_copy(copy, bytes.data, bytes.size);
    return (weir_bytes){copy, bytes.size};
}
