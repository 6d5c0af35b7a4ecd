#include "memory.h"

/// Beyond any memory limit, and small enough that no sum of sizes here wraps round.
static constexpr size_t MOST_BYTES = 1 << 30;
static constexpr size_t BLOCK_BYTES = 16 << 10;

weir_arena weir_row_arena, weir_batch_arena;

static void *resize(void *data, size_t asked, size_t size) {
    void *resized = asked <= MOST_BYTES ? realloc(data, size) : nullptr;
    if (!resized) weir_refuse("there is no memory for %zu bytes", asked);
    return resized;
}

[[gnu::cold]] void weir_grow(weir_buffer *buffer, size_t more) {
    buffer->capacity = 2 * buffer->size + more + 64;
    buffer->data = resize(buffer->data, more > buffer->size ? more : buffer->size, buffer->capacity);
}

void *weir_arena_alloc(weir_arena *arena, size_t size) {
    size_t aligned = (size + alignof(max_align_t) - 1) & -alignof(max_align_t);
    if (size >= arena->room) {
        size_t room = aligned > BLOCK_BYTES ? aligned : BLOCK_BYTES;
        arena->next = resize(nullptr, size, room);
        arena->room = room;
        weir_adopt(arena, arena->next, room);
    }
    arena->room -= aligned;
    arena->next += aligned;
    return arena->next - aligned;
}

weir_bytes weir_adopt(weir_arena *arena, void *data, size_t size) {
    // The bindings allocate nothing for an empty list.
    if (size > 0) weir_append(&arena->blocks, &data, sizeof data);
    return (weir_bytes){data, size};
}

void weir_release(weir_arena *arena) {
    void **blocks = (void **)arena->blocks.data;
    for (size_t block = 0; block < arena->blocks.size / sizeof *blocks; block++) free(blocks[block]);
    arena->blocks.size = arena->room = 0;
}

void *weir_alloc(size_t size) {
    return weir_arena_alloc(&weir_row_arena, size);
}
