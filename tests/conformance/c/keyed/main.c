// Does what each command says, and emits what it reads.

#include <assert.h>
#include <inttypes.h>
#include <stdio.h>
#include <weir.h>

/// The arguments for `%.*s`.
#define SPREAD(text) (int)(text).size, (text).data

WEIR_ROW(Command, (weir_text, op), (weir_optional_int, n), (weir_optional_text, text));
WEIR_ROW(Answer, (weir_text, key), (weir_optional_int, n), (weir_optional_text, text));
WEIR_ROW(Sample, (bool, flag), (int64_t, count), (weir_optional_float, ratio), (weir_decimal, price),
         (weir_optional_text, name, "user.name"), (weir_bytes, blob), (weir_timestamp, at),
         (weir_optional_json, extra));
WEIR_ROW(Line, (weir_text, text, ""));
WEIR_ROW(Rule, (weir_text, name), (int64_t, limit));
WEIR_ROW(Mean, (int64_t, sum), (int64_t, count));

static weir_text join(weir_text so_far, weir_text more) {
    return weir_format("%.*s%.*s", SPREAD(so_far), SPREAD(more));
}

static Mean add_to_mean(Mean mean, int64_t n) {
    return (Mean){mean.sum + n, mean.count + 1};
}

static Mean merge_means(Mean one, Mean other) {
    return (Mean){one.sum + other.sum, one.count + other.count};
}

WEIR_VALUE(value, weir_text);
WEIR_VALUE(total, int64_t);
WEIR_VALUE(sample, Sample);
WEIR_LIST(list, weir_text);
WEIR_MAP(map, int64_t, weir_text);
WEIR_REDUCING(joined, weir_text, join);
WEIR_AGGREGATING(mean, Mean, int64_t, add_to_mean, merge_means);
WEIR_VALUE(recent, weir_text, .ttl = {.millis = 10'000, .refresh_on_read = true});
WEIR_MAP(tags, weir_text, int64_t, .ttl = {.millis = 10'000, .refresh_on_read = true});
WEIR_LIST(trail, int64_t, .ttl = {.millis = 10'000, .on_event_time = true});
WEIR_BROADCAST_MAP(rules, weir_text, int64_t);
WEIR_SPLIT_LIST(buffer, weir_text);
WEIR_UNION_LIST(shared, weir_text);

WEIR_OUTPUT(answers, Answer);
WEIR_OUTPUT(echoes, Sample);
WEIR_OUTPUT(copies, Line);

/// Either part may be null.
static void answer(const int64_t *n, const weir_text *text) {
    Answer row = {.key = weir_key()};
    if (n) row.n = (weir_optional_int){*n, true};
    if (text) row.text = (weir_optional_text){*text, true};
    answers_emit(row);
}

static void answer_with_label(int64_t n, const char *label) {
    answer(&n, &(weir_text){label, strlen(label)});
}

static void answer_setting(const char *name) {
    const char *setting = weir_config(name);
    answer(nullptr, setting ? &(weir_text){setting, strlen(setting)} : nullptr);
}

static void on_command(Command command) {
    weir_text op = command.op, text = command.text.value, found;
    int64_t n = command.n.value, number = 0;
    weir_cursor cursor = {};
    if (weir_text_is(op, "set")) {
        value_set(text);
    } else if (weir_text_is(op, "get")) {
        answer(nullptr, value_get(&found) ? &found : nullptr);
    } else if (weir_text_is(op, "add")) {
        total_get(&number);
        total_set(number += n);
        answer(&number, nullptr);
    } else if (weir_text_is(op, "push")) {
        list_push(text);
    } else if (weir_text_is(op, "list")) {
        for (; list_next(&cursor, &found); number++) answer(&number, &found);
    } else if (weir_text_is(op, "put")) {
        map_put(n, text);
    } else if (weir_text_is(op, "lookup")) {
        answer(&n, map_get(n, &found) ? &found : nullptr);
    } else if (weir_text_is(op, "remove")) {
        map_remove(n);
    } else if (weir_text_is(op, "entries")) {
        weir_text all = weir_text_of("");
        while (map_next(&cursor, &n, &found)) all = join(all, weir_format("%" PRId64 "=%.*s;", n, SPREAD(found)));
        answer(nullptr, &all);
    } else if (weir_text_is(op, "empty")) {
        answer_with_label(list_is_empty(), "list");
        answer_with_label(map_is_empty(), "map");
    } else if (weir_text_is(op, "clear")) {
        value_clear();
        list_clear();
        map_clear();
    } else if (weir_text_is(op, "fill")) {
        for (; number < n; number++) {
            list_push(text);
            map_put(number, text);
        }
    } else if (weir_text_is(op, "measure")) {
        while (list_next(&cursor, &found)) number++;
        answer_with_label(number, "elements");
        int64_t sum = 0;
        for (weir_cursor entries = {}; map_next(&entries, &n, &found);) sum += n;
        answer_with_label(sum, "sum of keys");
    } else if (weir_text_is(op, "fold")) {
        joined_add(text);
        mean_add(n);
    } else if (weir_text_is(op, "folded")) {
        Mean mean;
        answer(mean_get(&mean) ? &(int64_t){mean.sum / mean.count} : nullptr, joined_get(&found) ? &found : nullptr);
    } else if (weir_text_is(op, "remember")) {
        recent_set(text);
        tags_put(text, n);
    } else if (weir_text_is(op, "recall")) {
        answer(tags_get(text, &number) ? &number : nullptr, recent_get(&found) ? &found : nullptr);
    } else if (weir_text_is(op, "mark")) {
        trail_push(n);
    } else if (weir_text_is(op, "timer")) {
        weir_register_timer(WEIR_EVENT_TIME, n);
    } else if (weir_text_is(op, "cancel")) {
        weir_delete_timer(WEIR_EVENT_TIME, n);
    } else if (weir_text_is(op, "alarm")) {
        weir_register_timer(WEIR_PROCESSING_TIME, weir_now() + n);
    } else if (weir_text_is(op, "times")) {
        answer_with_label(weir_time(), "time");
        answers_emit((Answer){weir_key(), weir_watermark(), {weir_text_of("watermark"), true}});
        answer_with_label(weir_now(), "now");
    } else if (weir_text_is(op, "task")) {
        answer_with_label(weir_task(), weir_format("of %" PRIu32, weir_parallelism()).data);
    } else if (weir_text_is(op, "config")) {
        answer_setting("greeting");
        answer_setting("unset");
    } else if (weir_text_is(op, "rule")) {
        answer(rules_get(text, &number) ? &number : nullptr, &text);
    } else if (weir_text_is(op, "buffer")) {
        buffer_push(text);
        shared_push(text);
    } else if (weir_text_is(op, "say")) {
        printf("printed %.*s\n", SPREAD(text));
        weir_log(WEIR_WARN, "logged %.*s", SPREAD(text));
    } else {
        // What a failing record has done must be undone.
        weir_text spoilt = weir_text_of("spoilt");
        value_set(spoilt);
        answer(nullptr, &spoilt);
        assert(!weir_text_is(op, "crash") && "it was told to crash");
        weir_fail("it was told to %.*s", SPREAD(op));
    }
}

/// Emits the sample that the key stored before this one.
static void on_sample(Sample sample) {
    Sample earlier;
    if (sample_get(&earlier)) echoes_emit(earlier);
    sample_set(sample);
}

static void on_rule(Rule rule) {
    rules_put(rule.name, rule.limit);
    total_visit_keys();
}

static void judge_key(Rule rule) {
    int64_t total;
    if (total_get(&total) && total > rule.limit) answer(&total, &rule.name);
}

static void on_timer(weir_timer timer) {
    answer_with_label(timer.time, timer.domain == WEIR_EVENT_TIME ? "event" : "processing");
}

static void on_restore(void) {
    int count = 0;
    weir_text text;
    for (weir_cursor cursor = {}; shared_next(&cursor, &text);) count++;
    weir_log(WEIR_INFO, "restored with %d shared", count);
}

static void on_finish(void) {
    weir_text text;
    for (weir_cursor cursor = {}; buffer_next(&cursor, &text);) answer(nullptr, &text);
    buffer_clear();
}

WEIR_INPUT(commands, Command, on_command);
WEIR_INPUT(samples, Sample, on_sample);
WEIR_INPUT(lines, Line, copies_emit);
WEIR_BROADCAST_INPUT(rules, Rule, on_rule, judge_key);
WEIR_ON_TIMER(on_timer);
WEIR_ON_RESTORE(on_restore);
WEIR_ON_FINISH(on_finish);
