// Sums up each window's readings with every kind of state that sessions can merge.

#include <weir.h>

WEIR_ROW(Reading, (int64_t, n));
WEIR_ROW(Summary, (weir_text, key), (weir_timestamp, start), (weir_timestamp, end), (weir_optional_int, highest),
         (weir_optional_int, mean), (int64_t, count));
WEIR_ROW(Mean, (int64_t, sum), (int64_t, count));

static int64_t higher(int64_t one, int64_t other) {
    return one > other ? one : other;
}

static Mean merge_means(Mean one, Mean other) {
    return (Mean){one.sum + other.sum, one.count + other.count};
}

static Mean add_to_mean(Mean mean, int64_t n) {
    return merge_means(mean, (Mean){n, 1});
}

WEIR_REDUCING(highest, int64_t, higher);
WEIR_AGGREGATING(mean, Mean, int64_t, add_to_mean, merge_means);
WEIR_LIST(seen, int64_t);
WEIR_OUTPUT(summaries, Summary);

static void process(Reading reading) {
    highest_add(reading.n);
    mean_add(reading.n);
    seen_push(reading.n);
}

static void on_window(weir_window window) {
    Summary summary = {.key = weir_key(), .start = window.start, .end = window.end};
    summary.highest.present = highest_get(&summary.highest.value);
    Mean mean;
    if (mean_get(&mean)) summary.mean = (weir_optional_int){mean.sum / mean.count, true};
    int64_t n;
    for (weir_cursor cursor = {}; seen_next(&cursor, &n);) summary.count++;
    summaries_emit(summary);
}

WEIR_INPUT(readings, Reading, process);
WEIR_ON_WINDOW(on_window);
