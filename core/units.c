#include "core/units.h"

#include "core/schema.h"
#include "core/timestamp.h"

#include <inttypes.h>
#include <strings.h>

#define DIGITS "0123456789"
#define HOUR (3600 * WEIR_SECOND)
#define MAX_DURATION (3652500 * WEIR_DAY)

enum {
    MAX_DIGITS = 24 /* times the largest unit, this fits in 128 bits */
};

/* Largest first. A table ends with a zeroed row. */
typedef struct {
    int64_t scale;
    bool printed; /* under its first spelling */
    const char *spellings[8];
} unit;

static const unit duration_units[] = {
    {.scale = 7 * WEIR_DAY, .spellings = {"w", "week", "weeks"}},
    {.scale = WEIR_DAY, .printed = true, .spellings = {"d", "day", "days"}},
    {.scale = HOUR, .printed = true, .spellings = {"h", "hr", "hrs", "hour", "hours"}},
    {.scale = 60 * WEIR_SECOND, .spellings = {"m", "min", "mins", "minute", "minutes"}},
    {.scale = WEIR_SECOND, .printed = true, .spellings = {"s", "sec", "secs", "second", "seconds"}},
    {.scale = WEIR_MILLISECOND,
     .printed = true,
     .spellings = {"ms", "msec", "millis", "millisecond", "milliseconds"}},
    {.scale = 1, .printed = true, .spellings = {"us", "µs", "μs", "microsecond", "microseconds"}},
    {0},
};

/* A lone letter is binary, as it is for Spark, the JVM and Docker. */
static const unit size_units[] = {
    {.scale = INT64_C(1) << 40, .printed = true, .spellings = {"TiB", "Ti", "T"}},
    {.scale = INT64_C(1000000000000), .printed = true, .spellings = {"TB"}},
    {.scale = 1 << 30, .printed = true, .spellings = {"GiB", "Gi", "G"}},
    {.scale = 1000000000, .printed = true, .spellings = {"GB"}},
    {.scale = 1 << 20, .printed = true, .spellings = {"MiB", "Mi", "M"}},
    {.scale = 1000000, .printed = true, .spellings = {"MB"}},
    {.scale = 1 << 10, .printed = true, .spellings = {"KiB", "Ki", "K"}},
    {.scale = 1000, .spellings = {"kB"}},
    {.scale = 1, .printed = true, .spellings = {"B", "byte", "bytes", ""}},
    {0},
};

/* digits / divisor, then a unit's name, which may be empty. */
typedef struct {
    weir_int128 digits, divisor;
    const char *name;
    size_t name_size;
} quantity;

/* Returns the text after the quantity, or NULL if there is none. */
static const char *read_quantity(const char *text, quantity *out)
{
    text += strspn(text, " ");
    size_t whole = strspn(text, DIGITS);
    size_t fraction = text[whole] == '.' ? strspn(text + whole + 1, DIGITS) : 0;
    if (whole + fraction == 0 || whole + fraction > MAX_DIGITS)
        return NULL;
    *out = (quantity){.divisor = 1};
    for (; whole; whole--)
        out->digits = out->digits * 10 + (*text++ - '0');
    for (text += fraction > 0; fraction; fraction--) {
        out->digits = out->digits * 10 + (*text++ - '0');
        out->divisor *= 10;
    }
    out->name = text + strspn(text, " ");
    out->name_size = strcspn(out->name, DIGITS " ");
    text = out->name + out->name_size;
    return text + strspn(text, " ");
}

/* 0 if the unit is unknown. */
static int64_t scale_of(const unit *units, const quantity *amount)
{
    for (; units->scale; units++)
        for (const char *const *name = units->spellings; *name; name++)
            if (strlen(*name) == amount->name_size &&
                strncasecmp(*name, amount->name, amount->name_size) == 0)
                return units->scale;
    return 0;
}

const char *weir_parse_duration(const char *text, int64_t *microseconds)
{
    static const char malformed[] = "expected a duration such as 200ms, 1.5s, 5m, 1h30m or 7d";
    weir_int128 total = 0;
    int64_t last_scale = INT64_MAX;
    do {
        quantity amount;
        text = read_quantity(text, &amount);
        if (!text)
            return malformed;
        if (!amount.name_size && !*text && !amount.digits)
            break;
        if (!amount.name_size && !*text)
            return "a duration needs a unit: ms, s, m, h or d";
        if (amount.name_size == 1 && amount.name[0] == 'M')
            return "M could be minutes or months; write m for minutes or d for days";
        int64_t scale = scale_of(duration_units, &amount);
        if (!scale || scale >= last_scale)
            return malformed;
        if (amount.digits * scale % amount.divisor)
            return "a duration is a whole number of microseconds";
        total += amount.digits * scale / amount.divisor;
        if (total > MAX_DURATION)
            return "a duration is at most 10,000 years";
        last_scale = scale;
    } while (*text);
    *microseconds = (int64_t)total;
    return NULL;
}

const char *weir_parse_size(const char *text, int64_t *bytes)
{
    quantity amount;
    text = read_quantity(text, &amount);
    int64_t scale = text && !*text ? scale_of(size_units, &amount) : 0;
    if (!scale || (scale == 1 && amount.divisor > 1))
        return "expected a size such as 64KiB, 512MiB or 1.5GB";
    weir_int128 total = amount.digits * scale / amount.divisor;
    if (total > INT64_MAX)
        return "a size is less than 2^63 bytes";
    *bytes = (int64_t)total;
    return NULL;
}

static void format_quantity(const unit *units, int64_t value, weir_buffer *out)
{
    while (!units->printed || value % units->scale)
        units++;
    weir_buffer_printf(out, "%" PRId64 "%s", value / units->scale, units->spellings[0]);
}

void weir_format_duration(int64_t microseconds, weir_buffer *out)
{
    if (microseconds)
        format_quantity(duration_units, microseconds, out);
    else
        weir_buffer_printf(out, "0s");
}

void weir_format_size(int64_t bytes, weir_buffer *out)
{
    if (bytes)
        format_quantity(size_units, bytes, out);
    else
        weir_buffer_printf(out, "0B");
}
