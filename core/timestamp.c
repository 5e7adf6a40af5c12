#include "core/timestamp.h"

/* The calendar repeats every 400 years. Counting years from 1 March puts leap days last. */
enum {
    DAYS_PER_ERA = 146097,
    DAYS_FROM_MARCH_OF_YEAR_0 = 719468, /* to 1970-01-01 */
};

typedef struct {
    int64_t year;
    int month, day;
} civil_date;

typedef struct {
    const uint8_t *next, *end;
} reader;

static int64_t days_from_civil(civil_date date)
{
    int64_t year = date.year - (date.month <= 2);
    int64_t era = weir_floor_div(year, 400);
    int64_t year_of_era = year - era * 400;
    int day_of_year = (153 * ((date.month + 9) % 12) + 2) / 5 + date.day - 1;
    return era * DAYS_PER_ERA + year_of_era * 365 + year_of_era / 4 - year_of_era / 100 +
           day_of_year - DAYS_FROM_MARCH_OF_YEAR_0;
}

static civil_date civil_from_days(int64_t days)
{
    days += DAYS_FROM_MARCH_OF_YEAR_0;
    int64_t era = weir_floor_div(days, DAYS_PER_ERA);
    int day_of_era = (int)(days - era * DAYS_PER_ERA);
    int leap_days = day_of_era / 1460 - day_of_era / 36524 + day_of_era / (DAYS_PER_ERA - 1);
    int year_of_era = (day_of_era - leap_days) / 365;
    int day_of_year = day_of_era - (year_of_era * 365 + year_of_era / 4 - year_of_era / 100);
    int months_from_march = (5 * day_of_year + 2) / 153;
    int month = (months_from_march + 2) % 12 + 1;
    return (civil_date){.year = era * 400 + year_of_era + (month <= 2),
                        .month = month,
                        .day = day_of_year - (153 * months_from_march + 2) / 5 + 1};
}

static int days_in_month(int year, int month)
{
    static const uint8_t days[] = {31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
    return days[month - 1] + (month == 2 && year % 4 == 0 && (year % 100 != 0 || year % 400 == 0));
}

static inline bool take(reader *in, char wanted)
{
    bool found = in->next < in->end && *in->next == (uint8_t)wanted;
    in->next += found;
    return found;
}

static inline bool at_digit(const reader *in)
{
    return in->next < in->end && *in->next >= '0' && *in->next <= '9';
}

static inline bool take_number(reader *in, int digits, int least, int most, int *value)
{
    for (*value = 0; digits > 0; digits--) {
        if (!at_digit(in))
            return false;
        *value = *value * 10 + (*in->next++ - '0');
    }
    return *value >= least && *value <= most;
}

static inline bool take_date(reader *in, int64_t *days)
{
    int year, month, day;
    if (!take_number(in, 4, 1, 9999, &year) || !take(in, '-') ||
        !take_number(in, 2, 1, 12, &month) || !take(in, '-') ||
        !take_number(in, 2, 1, days_in_month(year, month), &day))
        return false;
    *days = days_from_civil((civil_date){year, month, day});
    return true;
}

/* Digits past the sixth are dropped. */
static bool take_fraction(reader *in, int64_t *microseconds)
{
    if (!at_digit(in))
        return false;
    for (int weight = WEIR_SECOND / 10; at_digit(in); weight /= 10)
        *microseconds += (int64_t)weight * (*in->next++ - '0');
    return true;
}

/* A leap second reads as the second after it, as it does in POSIX. */
static bool take_time(reader *in, int64_t *microseconds)
{
    int hour, minute, second = 0;
    if (!take_number(in, 2, 0, 23, &hour) || !take(in, ':') || !take_number(in, 2, 0, 59, &minute))
        return false;
    if (take(in, ':')) {
        if (!take_number(in, 2, 0, minute == 59 ? 60 : 59, &second))
            return false;
        if ((take(in, '.') || take(in, ',')) && !take_fraction(in, microseconds))
            return false;
    }
    *microseconds += (hour * 3600 + minute * 60 + second) * WEIR_SECOND;
    return true;
}

static bool take_zone(reader *in, int64_t *microseconds)
{
    take(in, ' ');
    if (take(in, 'Z') || take(in, 'z'))
        return true;
    if (take(in, 'U'))
        return take(in, 'T') && take(in, 'C');
    bool west = take(in, '-');
    int hours, minutes = 0;
    if ((!west && !take(in, '+')) || !take_number(in, 2, 0, 23, &hours))
        return false;
    if ((take(in, ':') || at_digit(in)) && !take_number(in, 2, 0, 59, &minutes))
        return false;
    *microseconds += (hours * 3600 + minutes * 60) * (west ? WEIR_SECOND : -WEIR_SECOND);
    return true;
}

bool weir_timestamp_parse(weir_bytes text, int64_t *microseconds, bool *has_zone)
{
    reader in = {text.data, text.data + text.size};
    int64_t days;
    if (!take_date(&in, &days))
        return false;
    int64_t instant = days * WEIR_DAY;
    bool zoned = false;
    if (take(&in, 'T') || take(&in, 't') || take(&in, ' ')) {
        if (!take_time(&in, &instant))
            return false;
        zoned = in.next < in.end;
        if (zoned && !take_zone(&in, &instant))
            return false;
    }
    if (in.next < in.end || instant < WEIR_MIN_TIMESTAMP || instant > WEIR_MAX_TIMESTAMP)
        return false;
    *microseconds = instant;
    if (has_zone)
        *has_zone = zoned;
    return true;
}

bool weir_date_parse(weir_bytes text, int32_t *days)
{
    reader in = {text.data, text.data + text.size};
    int64_t parsed;
    if (!take_date(&in, &parsed) || in.next < in.end)
        return false;
    *days = (int32_t)parsed;
    return true;
}

static void put_digits(weir_buffer *out, int64_t value, size_t count)
{
    uint8_t *digits = weir_buffer_extend(out, count);
    for (; count > 0; value /= 10)
        digits[--count] = (uint8_t)('0' + value % 10);
}

static void put_part(weir_buffer *out, char separator, int64_t value, size_t digits)
{
    weir_buffer_append_byte(out, (uint8_t)separator);
    put_digits(out, value, digits);
}

void weir_date_format(int32_t days, weir_buffer *out)
{
    civil_date date = civil_from_days(days);
    /* A window's bound can lie outside the four-digit years. ISO 8601 gives those a sign. */
    if (date.year < 0 || date.year > 9999)
        weir_buffer_printf(out, "%+05d", (int)date.year);
    else
        put_digits(out, date.year, 4);
    put_part(out, '-', date.month, 2);
    put_part(out, '-', date.day, 2);
}

void weir_timestamp_format(int64_t microseconds, weir_buffer *out)
{
    int64_t of_day = (microseconds % WEIR_DAY + WEIR_DAY) % WEIR_DAY;
    int64_t seconds = of_day / WEIR_SECOND;
    int64_t fraction = of_day % WEIR_SECOND;
    weir_date_format((int32_t)weir_floor_div(microseconds, WEIR_DAY), out);
    put_part(out, 'T', seconds / 3600, 2);
    put_part(out, ':', seconds / 60 % 60, 2);
    put_part(out, ':', seconds % 60, 2);
    if (fraction % WEIR_MILLISECOND)
        put_part(out, '.', fraction, 6);
    else if (fraction)
        put_part(out, '.', fraction / WEIR_MILLISECOND, 3);
    weir_buffer_append_byte(out, 'Z');
}
