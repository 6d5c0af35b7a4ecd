// Write weir operators in C.
//
// An operator is a plain function of one record. The macros of <weir/declare.h> declare its rows, states, inputs and
// outputs, and the functions here tell it about the current record.
//
// Never free what the SDK hands out. It lasts until the function that the SDK has called returns. Keep nothing in
// globals either: the host may replace the instance between any two batches.

#pragma once

#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

/// UTF-8 that need not end in a NUL. Print it with `printf("%.*s", (int)text.size, text.data)`.
typedef struct {
    const char *data;
    size_t size;
} weir_text;

/// Any bytes.
typedef weir_text weir_bytes;
/// An exact number, as text in JSON's number syntax.
typedef weir_text weir_decimal;
/// Any JSON value, as text.
typedef weir_text weir_json;
/// Milliseconds since 1970-01-01T00:00:00Z. As a field of an output it is written in RFC 3339.
typedef int64_t weir_timestamp;

// clang-format off
/// Fields that may be absent. The `value` of an absent one is zero.
typedef struct { bool value; bool present; } weir_optional_bool;
typedef struct { int64_t value; bool present; } weir_optional_int;
typedef struct { double value; bool present; } weir_optional_float;
typedef struct { weir_text value; bool present; } weir_optional_text;
// clang-format on
typedef weir_optional_text weir_optional_bytes;
typedef weir_optional_text weir_optional_decimal;
typedef weir_optional_text weir_optional_json;
typedef weir_optional_int weir_optional_timestamp;

/// Which clock a timer follows: the watermark, or the wall clock.
typedef enum { WEIR_EVENT_TIME, WEIR_PROCESSING_TIME } weir_time_domain;

/// A timer that is due, with the time that it was set for.
typedef struct {
    weir_timestamp time;
    weir_time_domain domain;
} weir_timer;

/// The first millisecond of a window, and the first after it. A count window spans all of time.
typedef struct {
    weir_timestamp start, end;
} weir_window;

/// How long an entry lives after it was last written. Each element of a list or a map expires by itself.
typedef struct {
    int64_t millis;
    /// Goes by the watermark, and not by the wall clock.
    bool on_event_time;
    /// Has reads refresh an entry too.
    bool refresh_on_read;
    /// Lets a read see an expired entry that has not been reclaimed yet.
    bool return_expired;
} weir_ttl;

/// A place in a list or a map. `{}` is the start; the members are the SDK's.
typedef struct {
    weir_bytes page, last_key;
    uint64_t next_page;
    bool has_key, is_last_page;
} weir_cursor;

/// How much a line of the log matters. `WEIR_DEBUG` is shown only with `--verbose`.
typedef enum { WEIR_DEBUG, WEIR_INFO, WEIR_WARN, WEIR_ERROR } weir_level;

/// The key. One of several fields is a JSON array of their texts. It is empty where there is no key.
weir_text weir_key(void);

/// The record's event time, the timer's time or the window's last millisecond. It fails where there is none.
weir_timestamp weir_time(void);

/// The watermark, once there is one. A record whose time is at or before it is late.
weir_optional_timestamp weir_watermark(void);

/// The window that the record is being added to. It fails in an operator that has no `WEIR_ON_WINDOW`.
weir_window weir_current_window(void);

/// The processing time. It stands still during a batch.
weir_timestamp weir_now(void);

/// This task's number, from 0.
uint32_t weir_task(void);

/// How many tasks run the operator.
uint32_t weir_parallelism(void);

/// A value from the operator's `config` table in the job file, or null.
const char *weir_config(const char *name);

/// Asks for this key's timer function once the domain's clock reaches `time`. Setting a timer twice sets it once.
void weir_register_timer(weir_time_domain domain, weir_timestamp time);

/// Removes a timer of this key, if it is there.
void weir_delete_timer(weir_time_domain domain, weir_timestamp time);

/// Writes a line to the job's log, where standard output and error go too.
[[gnu::format(printf, 2, 3)]] void weir_log(weir_level level, const char *format, ...);

/// Fails the record with a message in the manner of `printf`. The host undoes all that the record did.
#define weir_fail(...) weir_fail_at(__FILE__, __LINE__, __VA_ARGS__)
[[noreturn, gnu::cold, gnu::format(printf, 3, 4)]] void weir_fail_at(const char *file, int line, const char *format,
                                                                     ...);

/// The C library's `abort` cannot say where it was called.
#define abort() weir_fail("abort() was called")

/// Memory for any type, which lasts until the function that the SDK has called returns.
[[gnu::malloc, gnu::returns_nonnull]] void *weir_alloc(size_t size);

/// Formats text in memory from `weir_alloc`. A NUL follows it.
[[gnu::format(printf, 1, 2)]] weir_text weir_format(const char *format, ...);

/// A copy that ends in a NUL, in memory from `weir_alloc`.
const char *weir_c_string(weir_text text);

/// A C string as text. It is not copied.
static inline weir_text weir_text_of(const char *string) {
    return (weir_text){string, strlen(string)};
}

/// Whether text has just the bytes of a C string.
static inline bool weir_text_is(weir_text text, const char *string) {
    return text.size == strlen(string) && (text.size == 0 || memcmp(text.data, string, text.size) == 0);
}

#include "weir/declare.h"
