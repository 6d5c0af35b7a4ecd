// What the macros of <weir/declare.h> expand to. Nothing here is for an operator's own use.

#pragma once

/// The WIT's `scalar`. The macros paste a type's name onto these prefixes, so the compiler refuses any other type.
enum {
    weir_field_type_bool,
    weir_field_type_int64_t,
    weir_field_type_double,
    weir_field_type_weir_decimal,
    weir_field_type_weir_text,
    weir_field_type_weir_bytes,
    weir_field_type_weir_timestamp,
    weir_field_type_weir_json,

    WEIR_OPTIONAL,
    weir_field_type_weir_optional_bool = WEIR_OPTIONAL,
    weir_field_type_weir_optional_int,
    weir_field_type_weir_optional_float,
    weir_field_type_weir_optional_decimal,
    weir_field_type_weir_optional_text,
    weir_field_type_weir_optional_bytes,
    weir_field_type_weir_optional_timestamp,
    weir_field_type_weir_optional_json,

    weir_map_key_type_bool = weir_field_type_bool,
    weir_map_key_type_int64_t = weir_field_type_int64_t,
    weir_map_key_type_weir_text = weir_field_type_weir_text,
    weir_map_key_type_weir_bytes = weir_field_type_weir_bytes,
    weir_map_key_type_weir_timestamp = weir_field_type_weir_timestamp,
};

typedef struct {
    const char *name;
    uint8_t type;
    size_t offset;
} weir_field;

/// A row, or a scalar as its one field.
typedef struct {
    const weir_field *fields;
    size_t count, size;
    bool is_scalar;
} weir_type;

extern const weir_type weir_type_bool, weir_type_int64_t, weir_type_double, weir_type_weir_decimal, weir_type_weir_text,
    weir_type_weir_bytes, weir_type_weir_timestamp, weir_type_weir_json;

typedef enum { WEIR_ROLE_INPUT, WEIR_ROLE_OUTPUT, WEIR_ROLE_STATE, WEIR_ROLES } weir_role;

/// The WIT's `state-kind`.
typedef enum {
    WEIR_KIND_VALUE,
    WEIR_KIND_LIST,
    WEIR_KIND_MAP,
    WEIR_KIND_REDUCING,
    WEIR_KIND_AGGREGATING,
    WEIR_KIND_SPLIT_LIST,
    WEIR_KIND_UNION_LIST,
    WEIR_KIND_BROADCAST,
} weir_kind;

/// An input, an output or a state.
typedef struct {
    const char *name;
    /// Where it is declared. A header's declaration comes once from each file that includes it.
    const char *file;
    int line;
    const weir_type *type;
    /// Its position among those of its role, from `weir_declare`.
    uint32_t id;

    void (*process)(const void *row), (*visit)(const void *row);
    bool is_broadcast;

    weir_kind kind;
    uint8_t key_type;
    weir_ttl ttl;
    void (*merge)(void *target, const void *source);
} weir_declaration;

void weir_declare(weir_role role, weir_declaration *declaration);
void weir_emit(const weir_declaration *output, const void *row);
void weir_clear(const weir_declaration *state);
bool weir_is_empty(const weir_declaration *state);
void weir_visit_keys(const weir_declaration *state);
bool weir_value_get(const weir_declaration *state, void *value);
void weir_value_set(const weir_declaration *state, const void *value);
void weir_list_push(const weir_declaration *state, const void *element);
bool weir_list_next(const weir_declaration *state, weir_cursor *cursor, void *element);
bool weir_map_get(const weir_declaration *state, const void *key, void *value);
void weir_map_put(const weir_declaration *state, const void *key, const void *value);
void weir_map_remove(const weir_declaration *state, const void *key);
weir_cursor weir_map_after(const weir_declaration *state, const void *key);
bool weir_map_next(const weir_declaration *state, weir_cursor *cursor, void *key, void *value);

void weir_on_timer(weir_timer timer);
void weir_on_window(weir_window window);
void weir_on_restore(void);
void weir_on_finish(void);

// clang-format off

/// Takes the semicolon after a macro that ends in a function.
#define WEIR_END_ static_assert(true)
#define WEIR_FUNCTION_ [[maybe_unused]] static inline

/// `macro(Row, type, member, ...)` for each `(type, member, ...)`. Each rescan reaches one more field.
#define WEIR_EACH_(macro, Row, ...) __VA_OPT__(WEIR_RESCAN_256_(WEIR_NEXT_(macro, Row, __VA_ARGS__)))
#define WEIR_NEXT_(macro, Row, field, ...) \
    WEIR_APPLY_(macro, Row, WEIR_RESCAN_1_ field) __VA_OPT__(WEIR_LATER_ WEIR_PARENTHESES_(macro, Row, __VA_ARGS__))
#define WEIR_APPLY_(macro, ...) macro(__VA_ARGS__)
#define WEIR_LATER_() WEIR_NEXT_
#define WEIR_PARENTHESES_ ()
#define WEIR_RESCAN_1_(...) __VA_ARGS__
#define WEIR_RESCAN_2_(...) __VA_ARGS__
#define WEIR_RESCAN_8_(...) WEIR_RESCAN_2_(WEIR_RESCAN_2_(WEIR_RESCAN_2_(WEIR_RESCAN_2_(__VA_ARGS__))))
#define WEIR_RESCAN_16_(...) WEIR_RESCAN_8_(WEIR_RESCAN_8_(WEIR_RESCAN_8_(WEIR_RESCAN_8_(__VA_ARGS__))))
#define WEIR_RESCAN_64_(...) WEIR_RESCAN_16_(WEIR_RESCAN_16_(WEIR_RESCAN_16_(WEIR_RESCAN_16_(__VA_ARGS__))))
#define WEIR_RESCAN_256_(...) WEIR_RESCAN_64_(WEIR_RESCAN_64_(WEIR_RESCAN_64_(WEIR_RESCAN_64_(__VA_ARGS__))))
#define WEIR_FIRST_(first, ...) first

#define WEIR_MEMBER_(Row, T, member, ...) T member;
#define WEIR_FIELD_(Row, T, member, ...) \
    {WEIR_FIRST_(__VA_ARGS__ __VA_OPT__(,) #member), weir_field_type_##T, offsetof(Row, member)},

#define WEIR_DECLARE_(role, handle, label, T, ...) \
    static weir_declaration handle = \
        {.name = #label, .file = __FILE_NAME__, .line = __LINE__, .type = &weir_type_##T, __VA_ARGS__}; \
    [[gnu::constructor]] static void handle##_declare(void) { weir_declare(role, &handle); }

#define WEIR_HANDLER_(adapter, Row, function) \
    static void adapter(const void *weir_row) { function(*(const Row *)weir_row); }

#define WEIR_STATE_(name, T, ...) \
    WEIR_DECLARE_(WEIR_ROLE_STATE, name##_state_, name, T, __VA_ARGS__) \
    WEIR_FUNCTION_ void name##_clear(void) { weir_clear(&name##_state_); } \
    WEIR_FUNCTION_ void name##_visit_keys(void) { weir_visit_keys(&name##_state_); }

#define WEIR_CELL_(name, T, ...) \
    WEIR_STATE_(name, T, __VA_ARGS__) \
    WEIR_FUNCTION_ bool name##_get(T *value) { return weir_value_get(&name##_state_, value); }

#define WEIR_FOLD_(name, T, combine, ...) \
    static void name##_merge_(void *weir_target, const void *weir_source) { \
        *(T *)weir_target = combine(*(T *)weir_target, *(const T *)weir_source); \
    } \
    WEIR_CELL_(name, T, .merge = name##_merge_, __VA_ARGS__)

#define WEIR_COLLECTION_(name, T, ...) \
    WEIR_STATE_(name, T, __VA_ARGS__) \
    WEIR_FUNCTION_ bool name##_is_empty(void) { return weir_is_empty(&name##_state_); }

#define WEIR_LIST_(name, T, ...) \
    WEIR_COLLECTION_(name, T, __VA_ARGS__) \
    WEIR_FUNCTION_ void name##_push(T element) { weir_list_push(&name##_state_, &element); } \
    WEIR_FUNCTION_ bool name##_next(weir_cursor *cursor, T *element) { \
        return weir_list_next(&name##_state_, cursor, element); \
    } \
    WEIR_END_

#define WEIR_MAP_(name, Key, T, ...) \
    WEIR_COLLECTION_(name, T, .key_type = weir_map_key_type_##Key, __VA_ARGS__) \
    WEIR_FUNCTION_ bool name##_get(Key key, T *value) { return weir_map_get(&name##_state_, &key, value); } \
    WEIR_FUNCTION_ void name##_put(Key key, T value) { weir_map_put(&name##_state_, &key, &value); } \
    WEIR_FUNCTION_ void name##_remove(Key key) { weir_map_remove(&name##_state_, &key); } \
    WEIR_FUNCTION_ weir_cursor name##_after(Key key) { return weir_map_after(&name##_state_, &key); } \
    WEIR_FUNCTION_ bool name##_next(weir_cursor *cursor, Key *key, T *value) { \
        return weir_map_next(&name##_state_, cursor, key, value); \
    } \
    WEIR_END_
