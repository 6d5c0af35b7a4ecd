// WebAssembly is little-endian, so a value of fixed width has the same bytes in a struct as in every layout.

#include "codec.h"

#include "text.h"

#define SCALAR(T) const weir_type weir_type_##T = {&(const weir_field){"", weir_field_type_##T, 0}, 1, sizeof(T), true}
SCALAR(bool);
SCALAR(int64_t);
SCALAR(double);
SCALAR(weir_decimal);
SCALAR(weir_text);
SCALAR(weir_bytes);
SCALAR(weir_timestamp);
SCALAR(weir_json);

static constexpr uint64_t SIGN_BIT = UINT64_C(1) << 63;

/// The size of every value of a type, or 0 if they differ.
static size_t width_of(uint8_t type) {
    static const uint8_t widths[WEIR_OPTIONAL] = {
        [weir_field_type_bool] = 1,
        [weir_field_type_int64_t] = 8,
        [weir_field_type_double] = 8,
        [weir_field_type_weir_timestamp] = 8,
    };
    return widths[type % WEIR_OPTIONAL];
}

/// The `present` that follows the `value` of an optional field.
static bool *presence(const weir_field *field, const void *row) {
    size_t width = width_of(field->type);
    return (bool *)row + field->offset + (width ? width : sizeof(weir_text));
}

static weir_bytes load_field(const weir_field *field, const void *row) {
    const char *member = (const char *)row + field->offset;
    size_t width = width_of(field->type);
    return width ? (weir_bytes){member, width} : *(const weir_bytes *)member;
}

static void store_field(const weir_field *field, void *row, weir_bytes bytes) {
    char *member = (char *)row + field->offset;
    switch (width_of(field->type)) {
    case 0: *(weir_bytes *)member = bytes; break;
    case 1: *(bool *)member = *bytes.data != 0; break;
    default: memcpy(member, bytes.data, 8);
    }
}

/// What stands for an absent value.
static weir_bytes zero_of(const weir_field *field) {
    static const char zeros[8];
    return (weir_bytes){zeros, width_of(field->type)};
}

void weir_read_row(const weir_type *type, const weir_column *columns, size_t position, void *row) {
    for (const weir_field *field = type->fields; field < type->fields + type->count; field++, columns++) {
        size_t width = width_of(field->type);
        weir_bytes bytes = width ? (weir_bytes){columns->data.data + position * width, width}
                                 : weir_span(columns->ends, columns->data, position);
        if (field->type >= WEIR_OPTIONAL) {
            *presence(field, row) = columns->present.size == 0 || columns->present.data[position];
            if (!*presence(field, row)) bytes = zero_of(field);
        }
        store_field(field, row, bytes);
    }
}

/// Appends whether a field is present, if it is optional, and says so.
static bool put_presence(weir_buffer *out, const weir_field *field, const void *row) {
    if (field->type < WEIR_OPTIONAL) return true;
    weir_append(out, presence(field, row), 1);
    return *presence(field, row);
}

void weir_write_row(const weir_type *type, weir_column_builder *columns, const void *row) {
    for (const weir_field *field = type->fields; field < type->fields + type->count; field++, columns++) {
        weir_bytes bytes = put_presence(&columns->present, field, row) ? load_field(field, row) : zero_of(field);
        weir_append(&columns->data, bytes.data, bytes.size);
        if (!width_of(field->type)) weir_append(&columns->ends, &(uint32_t){(uint32_t)columns->data.size}, 4);
    }
}

void weir_put_packed(weir_buffer *out, weir_bytes bytes) {
    size_t rest = bytes.size;
    for (; rest >= 0x80; rest >>= 7) weir_append(out, &(uint8_t){(uint8_t)(rest | 0x80)}, 1);
    weir_append(out, &(uint8_t){(uint8_t)rest}, 1);
    weir_append(out, bytes.data, bytes.size);
}

static weir_bytes take(const weir_declaration *state, weir_bytes *rest, size_t size) {
    if (size > rest->size) weir_refuse("state `%s`: a stored value is shorter than its type", state->name);
    weir_bytes front = {rest->data, size};
    *rest = (weir_bytes){rest->data + size, rest->size - size};
    return front;
}

weir_bytes weir_take_packed(const weir_declaration *state, weir_bytes *rest) {
    size_t size = 0;
    for (int shift = 0; shift < 32; shift += 7) {
        uint8_t byte = (uint8_t)*take(state, rest, 1).data;
        size |= (size_t)(byte & 0x7f) << shift;
        if (byte < 0x80) break;
    }
    return take(state, rest, size);
}

/// A field's bytes for storing. The host does not look inside state, so only a later read would meet a bad value.
static weir_bytes checked(const weir_declaration *state, const weir_field *field, const void *row) {
    weir_bytes bytes = load_field(field, row);
    const char *problem = nullptr;
    switch (field->type % WEIR_OPTIONAL) {
    case weir_field_type_weir_decimal: problem = weir_is_number(bytes) ? nullptr : "is not a number"; break;
    case weir_field_type_weir_text:
    case weir_field_type_weir_json: problem = weir_valid_utf8(bytes) == bytes.size ? nullptr : "is not UTF-8"; break;
    }
    if (!problem) return bytes;
    if (*field->name) weir_refuse("state `%s`: field `%s` %s", state->name, field->name, problem);
    weir_refuse("state `%s`: the text %s", state->name, problem);
}

weir_bytes weir_encode(const weir_declaration *state, const void *value) {
    static weir_buffer out;
    const weir_type *type = state->type;
    if (type->is_scalar) return checked(state, type->fields, value);
    out.size = 0;
    for (const weir_field *field = type->fields; field < type->fields + type->count; field++) {
        if (!put_presence(&out, field, value)) continue;
        weir_bytes bytes = checked(state, field, value);
        width_of(field->type) ? weir_append(&out, bytes.data, bytes.size) : weir_put_packed(&out, bytes);
    }
    return weir_contents(out);
}

void weir_decode(const weir_declaration *state, weir_bytes bytes, void *value) {
    const weir_type *type = state->type;
    for (const weir_field *field = type->fields; field < type->fields + type->count; field++) {
        size_t width = width_of(field->type);
        if (field->type >= WEIR_OPTIONAL && !(*presence(field, value) = *take(state, &bytes, 1).data != 0)) {
            store_field(field, value, zero_of(field));
        } else if (width) {
            store_field(field, value, take(state, &bytes, width));
        } else {
            store_field(field, value, type->is_scalar ? bytes : weir_take_packed(state, &bytes));
        }
    }
}

weir_bytes weir_encode_key(const weir_declaration *state, const void *key) {
    static uint64_t sortable;
    weir_bytes bytes = checked(state, &(weir_field){"", state->key_type, 0}, key);
    if (width_of(state->key_type) != 8) return bytes;
    sortable = __builtin_bswap64((uint64_t)weir_i64_at(bytes, 0) ^ SIGN_BIT);
    return (weir_bytes){(const char *)&sortable, 8};
}

void weir_decode_key(const weir_declaration *state, weir_bytes bytes, void *key) {
    size_t width = width_of(state->key_type);
    if (width) bytes = take(state, &bytes, width);
    if (width == 8) {
        *(int64_t *)key = (int64_t)(__builtin_bswap64((uint64_t)weir_i64_at(bytes, 0)) ^ SIGN_BIT);
    } else {
        store_field(&(weir_field){"", state->key_type, 0}, key, bytes);
    }
}
