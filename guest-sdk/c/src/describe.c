// The operator's declarations, and their descriptor. The bindings free all that `describe` returns.

#include "call.h"

weir_declarations weir_declared[WEIR_ROLES];

void weir_declare(weir_role role, weir_declaration *declaration) {
    weir_declarations *declared = &weir_declared[role];
    for (declaration->id = 0; declaration->id < declared->count; declaration->id++) {
        const weir_declaration *known = declared->all[declaration->id];
        bool is_same_place = known->line == declaration->line && strcmp(known->file, declaration->file) == 0;
        if (is_same_place && strcmp(known->name, declaration->name) == 0) return;
    }
    declared->all = realloc(declared->all, ++declared->count * sizeof *declared->all);
    declared->all[declaration->id] = declaration;
}

static operator_string_t owned(const char *name) {
    operator_string_t string;
    operator_string_dup(&string, name);
    return string;
}

static weir_operator_types_list_field_t describe_fields(const weir_type *type) {
    weir_operator_types_list_field_t fields = {calloc(type->count, sizeof *fields.ptr), type->count};
    for (size_t at = 0; at < type->count; at++) {
        weir_field field = type->fields[at];
        fields.ptr[at] =
            (typeof(*fields.ptr)){owned(field.name), field.type % WEIR_OPTIONAL, field.type >= WEIR_OPTIONAL};
    }
    return fields;
}

static weir_operator_types_value_type_t describe_value(const weir_type *type) {
    typedef weir_operator_types_value_type_t value_type;
    return type->is_scalar ? (value_type){WEIR_OPERATOR_TYPES_VALUE_TYPE_SCALAR, {.scalar = type->fields->type}}
                           : (value_type){WEIR_OPERATOR_TYPES_VALUE_TYPE_ROW, {.row = describe_fields(type)}};
}

static weir_operator_types_state_descriptor_t describe_state(const weir_declaration *state) {
    weir_operator_types_state_descriptor_t described = {.name = owned(state->name), .kind.tag = state->kind};
    // Every case of the union has the type of one of these two.
    if (state->kind == WEIR_KIND_MAP || state->kind == WEIR_KIND_BROADCAST) {
        described.kind.val.map = (weir_operator_types_map_type_t){state->key_type, describe_value(state->type)};
    } else {
        described.kind.val.value = describe_value(state->type);
    }
    weir_ttl ttl = state->ttl;
    described.ttl.is_some = ttl.millis || ttl.on_event_time || ttl.refresh_on_read || ttl.return_expired;
    described.ttl.val = (weir_operator_types_ttl_t){
        // The host refuses 0.
        .millis = ttl.millis > 0 ? (uint64_t)ttl.millis : 0,
        .clock = ttl.on_event_time ? WEIR_EVENT_TIME : WEIR_PROCESSING_TIME,
        .refresh_on_read = ttl.refresh_on_read,
        .return_expired = ttl.return_expired,
    };
    return described;
}

void exports_weir_operator_handler_describe(weir_operator_types_descriptor_t *out) {
    weir_declarations inputs = weir_declared[WEIR_ROLE_INPUT], outputs = weir_declared[WEIR_ROLE_OUTPUT],
                      states = weir_declared[WEIR_ROLE_STATE];
    *out = (weir_operator_types_descriptor_t){
        .inputs = {calloc(inputs.count, sizeof *out->inputs.ptr), inputs.count},
        .outputs = {calloc(outputs.count, sizeof *out->outputs.ptr), outputs.count},
        .states = {calloc(states.count, sizeof *out->states.ptr), states.count},
        .windowed = weir_on_window != nullptr,
    };
    for (uint32_t id = 0; id < inputs.count; id++) {
        const weir_declaration *input = inputs.all[id];
        out->inputs.ptr[id] =
            (typeof(*out->inputs.ptr)){owned(input->name), describe_fields(input->type), input->is_broadcast};
    }
    for (uint32_t id = 0; id < outputs.count; id++) {
        const weir_declaration *output = outputs.all[id];
        out->outputs.ptr[id] = (typeof(*out->outputs.ptr)){owned(output->name), describe_fields(output->type)};
    }
    for (uint32_t id = 0; id < states.count; id++) out->states.ptr[id] = describe_state(states.all[id]);
}

/// The bindings ask for an object file with the world's types. `weir build` adds those to the module itself.
void __component_type_object_force_link_operator(void) {}
