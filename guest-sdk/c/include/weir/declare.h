// The macros that declare an operator. Include <weir.h>, and use them outside any function.
//
// A type `T` of state is a row, or `bool`, `int64_t`, `double`, `weir_text`, `weir_bytes`, `weir_decimal`, `weir_json`
// or `weir_timestamp`. A keyed state may end in a `weir_ttl`, as in `WEIR_VALUE(seen, bool, .ttl = {.millis = 500})`.
//
// Every state has these functions besides its own:
//
//     void NAME_clear(void)       removes all that it holds
//     void NAME_visit_keys(void)  in a broadcast input, has its visitor called for every key that holds this state

#pragma once

#include "plumbing.h"

// clang-format off

/// Defines the struct `Row`, from a `(type, member)` for each field. A type is a scalar or a `weir_optional_...`.
///
/// A third item names the field otherwise: `"user.id"` is a path into an input, and `""` is the whole record.
#define WEIR_ROW(Row, ...) \
    typedef struct { WEIR_EACH_(WEIR_MEMBER_, Row, __VA_ARGS__) } Row; \
    static const weir_field weir_fields_##Row[] = {WEIR_EACH_(WEIR_FIELD_, Row, __VA_ARGS__) {}}; \
    [[maybe_unused]] static const weir_type weir_type_##Row = \
        {weir_fields_##Row, sizeof weir_fields_##Row / sizeof(weir_field) - 1, sizeof(Row), false}

/// An input. `void function(Row)` handles each of its records.
#define WEIR_INPUT(name, Row, function) \
    WEIR_HANDLER_(name##_process_, Row, function) \
    WEIR_DECLARE_(WEIR_ROLE_INPUT, name##_input_, name, Row, .process = name##_process_) \
    WEIR_END_

/// An input that every task gets whole. A second `void visitor(Row)` may follow, for `NAME_visit_keys`.
#define WEIR_BROADCAST_INPUT(name, Row, function, ...) \
    WEIR_HANDLER_(name##_process_, Row, function) \
    __VA_OPT__(WEIR_HANDLER_(name##_visit_, Row, __VA_ARGS__)) \
    WEIR_DECLARE_(WEIR_ROLE_INPUT, name##_input_, name, Row, .process = name##_process_, .is_broadcast = true, \
                  __VA_OPT__(.visit = name##_visit_)) \
    WEIR_END_

/// An output.
///
///     void NAME_emit(Row row)  emits a copy, which inherits the current time and watermark
#define WEIR_OUTPUT(name, Row) \
    WEIR_DECLARE_(WEIR_ROLE_OUTPUT, name##_output_, name, Row) \
    WEIR_FUNCTION_ void name##_emit(Row row) { weir_emit(&name##_output_, &row); } \
    WEIR_END_

/// One value for each key.
///
///     bool NAME_get(T *value)  says whether there is a value, and otherwise leaves `*value` alone
///     void NAME_set(T value)
#define WEIR_VALUE(name, T, ...) \
    WEIR_CELL_(name, T, .kind = WEIR_KIND_VALUE, __VA_ARGS__) \
    WEIR_FUNCTION_ void name##_set(T value) { weir_value_set(&name##_state_, &value); } \
    WEIR_END_

/// For each key, what `T reduce(T so_far, T value)` makes of all the values that were added.
///
///     bool NAME_get(T *so_far)
///     void NAME_add(T value)  keeps the first value as it is
#define WEIR_REDUCING(name, T, reduce, ...) \
    WEIR_FOLD_(name, T, reduce, .kind = WEIR_KIND_REDUCING, __VA_ARGS__) \
    WEIR_FUNCTION_ void name##_add(T weir_value) { \
        T weir_so_far; \
        if (name##_get(&weir_so_far)) weir_value = reduce(weir_so_far, weir_value); \
        weir_value_set(&name##_state_, &weir_value); \
    } \
    WEIR_END_

/// For each key, an accumulator that starts as zeros. `T add(T, Input)` folds in an input, and `T merge(T, T)` another
/// accumulator, as two session windows become one.
///
///     bool NAME_get(T *accumulator)
///     void NAME_add(Input input)
#define WEIR_AGGREGATING(name, T, Input, add, merge, ...) \
    WEIR_FOLD_(name, T, merge, .kind = WEIR_KIND_AGGREGATING, __VA_ARGS__) \
    WEIR_FUNCTION_ void name##_add(Input weir_input) { \
        T weir_so_far = {}; \
        name##_get(&weir_so_far); \
        weir_so_far = add(weir_so_far, weir_input); \
        weir_value_set(&name##_state_, &weir_so_far); \
    } \
    WEIR_END_

/// A list for each key. Do not change it while a cursor is reading it.
///
///     void NAME_push(T element)
///     bool NAME_next(weir_cursor *cursor, T *element)  gives the elements in order, and then false
///     bool NAME_is_empty(void)
#define WEIR_LIST(name, T, ...) WEIR_LIST_(name, T, .kind = WEIR_KIND_LIST, __VA_ARGS__)

/// A list of the task. When parallelism changes, all tasks' elements are dealt round-robin.
#define WEIR_SPLIT_LIST(name, T) WEIR_LIST_(name, T, .kind = WEIR_KIND_SPLIT_LIST)

/// A list of the task. On every restore it gets all tasks' elements; keep this task's part in `WEIR_ON_RESTORE`.
#define WEIR_UNION_LIST(name, T) WEIR_LIST_(name, T, .kind = WEIR_KIND_UNION_LIST)

/// A sorted map for each key. `Key` is `bool`, `int64_t`, `weir_text`, `weir_bytes` or `weir_timestamp`. Entries that a
/// cursor has given may be changed or removed while it reads on.
///
///     bool NAME_get(Key key, T *value)
///     void NAME_put(Key key, T value)
///     void NAME_remove(Key key)
///     bool NAME_next(weir_cursor *cursor, Key *key, T *value)  gives the entries in key order, and then false
///     weir_cursor NAME_after(Key key)                          starts at the first key after this one
///     bool NAME_is_empty(void)
#define WEIR_MAP(name, Key, T, ...) WEIR_MAP_(name, Key, T, .kind = WEIR_KIND_MAP, __VA_ARGS__)

/// A map that is the same in every task. Every function may read it, but only a broadcast input's may write it.
#define WEIR_BROADCAST_MAP(name, Key, T) WEIR_MAP_(name, Key, T, .kind = WEIR_KIND_BROADCAST)

/// `void function(weir_timer)` handles each timer that is due.
#define WEIR_ON_TIMER(function) void weir_on_timer(weir_timer weir_due) { function(weir_due); } WEIR_END_

/// `void function(weir_window)` handles each complete window. It makes the operator windowed.
#define WEIR_ON_WINDOW(function) void weir_on_window(weir_window weir_due) { function(weir_due); } WEIR_END_

/// `void function(void)` runs once in each task after a restore.
#define WEIR_ON_RESTORE(function) void weir_on_restore(void) { function(); } WEIR_END_

/// `void function(void)` runs once in each task when the input has drained.
#define WEIR_ON_FINISH(function) void weir_on_finish(void) { function(); } WEIR_END_
