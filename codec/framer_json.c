/* Where a JSON record ends. Brackets decide for a valid value. For a broken one the layout does: a
 * string ends with its line, and a `{` that is indented no deeper than the record's first line
 * starts the next record. Nothing is validated here; that is the decoder's work. */
#include "codec/framer_scan.h"

static bool is_one_of(uint8_t byte, const char *set)
{
    return byte && strchr(set, byte);
}

/* Moves to the next byte that is neither a blank nor a newline. False if the window has none. */
static bool pass_space(weir_frame_place *here, const weir_frame_window *window, uint8_t *next)
{
    while (here->offset < window->end) {
        *next = *weir_frame_window_at(window, here->offset);
        if (*next == '\n') {
            weir_frame_pass_newline(here);
        } else if (weir_is_blank(*next)) {
            here->indent += !here->mid_line && *next != '\r';
            here->offset++;
        } else {
            return true;
        }
    }
    return false;
}

static weir_scan pass_punctuation(weir_frame_place *here, bool in_array)
{
    here->offset++;
    here->mid_line = true;
    here->in_array = in_array;
    return WEIR_SCAN_GOES_ON;
}

static void begin_record(weir_framer *framer, uint8_t first)
{
    const weir_frame_place *here = &framer->here;
    bool lacks_opening = first == '"' && here->indent && !here->by_lines && !here->in_array;
    bool is_value = first == '{' || here->in_array || lacks_opening;
    bool object_leads = first == '{' && !here->mid_line;
    weir_framer_begin(framer, is_value ? WEIR_FRAMER_VALUE : WEIR_FRAMER_LINE);
    framer->record.object_leads = object_leads;
    if (lacks_opening) {
        framer->record.lost = framer->record.multi_line = true;
        framer->record.indent--;
    }
}

static weir_scan scan_between(weir_framer *framer, const weir_frame_window *window)
{
    weir_frame_place *here = &framer->here;
    uint8_t byte;
    if (!pass_space(here, window, &byte))
        return WEIR_SCAN_STARVED;
    /* Files that were joined have byte order marks in the middle. */
    int64_t before = here->offset;
    if (byte >= 0x80 && !weir_framer_pass_bom(framer, window))
        return WEIR_SCAN_STARVED;
    here->started = true;
    if (here->offset != before)
        return WEIR_SCAN_GOES_ON;

    if (byte == ',' && (here->in_array || here->mid_line))
        return pass_punctuation(here, here->in_array);
    if (byte == ']' && here->in_array)
        return pass_punctuation(here, false);
    if (byte == '[' && !here->in_array && !here->by_lines) {
        bool is_last = here->offset + 1 == window->end;
        if (is_last && !window->final)
            return WEIR_SCAN_STARVED;
        if (!is_last && is_one_of(*weir_frame_window_at(window, here->offset + 1),
                                  " \t\r\n{[]\"-0123456789tfn"))
            return pass_punctuation(here, true);
    }
    begin_record(framer, byte);
    return WEIR_SCAN_GOES_ON;
}

weir_scan weir_framer_fail_trial(weir_framer *framer)
{
    framer->here = framer->record.trial_place;
    framer->record.end = framer->record.trial_end;
    return WEIR_SCAN_FOUND;
}

static weir_scan end_line(weir_framer *framer)
{
    weir_framer_record *record = &framer->record;
    bool may_go_on = !record->in_string && is_one_of(record->last, "{[,");
    record->in_string = record->escaped = false;
    if (record->on_trial) {
        if (record->last != ',' || record->depth != record->trial_depth ||
            weir_framer_spans_too_much(framer))
            return weir_framer_fail_trial(framer);
        record->on_trial = false;
        record->multi_line = record->flat = true;
    }
    weir_frame_pass_newline(&framer->here);
    if (!record->multi_line) {
        record->bare = record->end == record->start + 1;
        if (!record->depth || (framer->here.by_lines && !may_go_on))
            return WEIR_SCAN_FOUND;
    }
    framer->phase = WEIR_FRAMER_NEXT_LINE;
    return WEIR_SCAN_GOES_ON;
}

static weir_scan close_value(weir_framer *framer)
{
    weir_framer_record *record = &framer->record;
    if (record->on_trial) {
        if (weir_framer_spans_too_much(framer))
            return weir_framer_fail_trial(framer);
        record->multi_line = true;
        return WEIR_SCAN_FOUND;
    }
    if (record->multi_line && record->bare && framer->here.indent > record->indent)
        framer->phase = WEIR_FRAMER_DOUBT;
    else if (!record->multi_line && !framer->here.in_array)
        framer->phase = WEIR_FRAMER_CLOSED;
    else
        return WEIR_SCAN_FOUND;
    return WEIR_SCAN_GOES_ON;
}

/* Moves past the closing quote, or up to the end of the line or the window. */
static void pass_string(weir_framer *framer, const weir_frame_window *window)
{
    static const bool stops[256] = {['"'] = true, ['\\'] = true, ['\n'] = true};
    weir_framer_record *record = &framer->record;
    const uint8_t *from = weir_frame_window_at(window, framer->here.offset);
    const uint8_t *end = weir_frame_window_at(window, window->end);
    const uint8_t *next = from;
    while (record->in_string && next < end && *next != '\n') {
        uint8_t byte = *next++;
        record->in_string = record->escaped || byte != '"';
        record->escaped = !record->escaped && byte == '\\';
        if (record->in_string && !record->escaped)
            while (next < end && !stops[*next])
                next++;
    }
    const uint8_t *kept = next;
    while (kept > from && weir_is_blank(kept[-1]))
        kept--;
    if (kept > from)
        record->end = framer->here.offset + (kept - from);
    framer->here.offset += next - from;
}

static bool wants_item(const weir_framer_record *record)
{
    return !record->lost && (record->arrays & 1) && is_one_of(record->last, "[,");
}

static bool starts_next_record(const weir_framer *framer, uint8_t byte)
{
    const weir_framer_record *record = &framer->record;
    if (byte == '{')
        return record->multi_line && !record->on_trial && framer->here.indent <= record->indent &&
               (record->last == '}' || (record->last == ',' && !wants_item(record)));
    return (byte == ',' || byte == ']') && !record->depth && !record->lost;
}

static weir_scan scan_value(weir_framer *framer, const weir_frame_window *window)
{
    weir_framer_record *record = &framer->record;
    weir_frame_place *here = &framer->here;
    for (;;) {
        if (record->in_string)
            pass_string(framer, window);
        if (here->offset == window->end)
            return WEIR_SCAN_STARVED;
        uint8_t byte = *weir_frame_window_at(window, here->offset);
        if (byte == '\n')
            return end_line(framer);
        if (starts_next_record(framer, byte))
            return WEIR_SCAN_FOUND;
        here->offset++;
        if (weir_is_blank(byte))
            continue;
        uint8_t before = record->last;
        record->end = here->offset;
        record->last = byte;
        if (byte == '"') {
            record->in_string = true;
        } else if (byte == '{' || byte == '[') {
            record->depth++;
            record->arrays = record->arrays << 1 | (byte == '[');
        } else if ((byte == '}' || byte == ']') && record->depth) {
            record->doubt_lasts |= before == ':' || (record->arrays & 1) != (byte == ']');
            record->arrays >>= 1;
            if (!--record->depth && !record->lost)
                return close_value(framer);
        }
    }
}

/* Whether a line that starts with `first` belongs to the record; it may be put on trial. */
static bool admit_line(weir_framer *framer, uint8_t first)
{
    weir_framer_record *record = &framer->record;
    const weir_frame_place *here = &framer->here;
    bool deeper = here->indent > record->indent;
    if (first != '{')
        return deeper || record->multi_line || here->in_array ||
               ((record->bare || !here->by_lines) && is_one_of(first, "\"}],"));

    bool wants_value = wants_item(record) || (!record->lost && record->last == ':');
    if (deeper)
        return record->multi_line || wants_value;
    if (record->flat || !wants_item(record))
        return record->flat && wants_value;
    record->on_trial = true;
    record->trial_place = *here;
    record->trial_end = record->end;
    record->trial_depth = record->depth;
    return true;
}

static weir_scan scan_next_line(weir_framer *framer, const weir_frame_window *window)
{
    weir_framer_record *record = &framer->record;
    uint8_t first;
    if (!pass_space(&framer->here, window, &first))
        return WEIR_SCAN_STARVED;
    if (!admit_line(framer, first))
        return WEIR_SCAN_FOUND;
    if (!record->multi_line && !record->on_trial) {
        record->multi_line = true;
        record->flat = framer->here.indent <= record->indent;
    }
    record->doubt_lasts = first == '}' || first == ']';
    framer->here.mid_line = true;
    framer->phase = WEIR_FRAMER_VALUE;
    return WEIR_SCAN_GOES_ON;
}

/* Another value may follow on the line. Anything else makes the whole line one broken record. */
static weir_scan scan_closed(weir_framer *framer, const weir_frame_window *window)
{
    for (; framer->here.offset < window->end; framer->here.offset++) {
        uint8_t byte = *weir_frame_window_at(window, framer->here.offset);
        if (byte == '{' && framer->record.last == '}')
            return WEIR_SCAN_FOUND;
        if (!weir_is_blank(byte)) {
            framer->phase = WEIR_FRAMER_LINE;
            return WEIR_SCAN_GOES_ON;
        }
    }
    return WEIR_SCAN_STARVED;
}

/* The value is whole if what follows can follow one. Otherwise it had a bracket too few or too
 * many, and the rest of its lines are still to come. */
static weir_scan scan_doubt(weir_framer *framer, const weir_frame_window *window)
{
    weir_frame_place *here = &framer->here;
    while (here->offset < window->end) {
        uint8_t byte = *weir_frame_window_at(window, here->offset);
        if (byte == '\n' && !framer->record.doubt_lasts)
            return WEIR_SCAN_FOUND;
        if (byte == '\n' || !here->mid_line) {
            if (!pass_space(here, window, &byte))
                break;
        } else if (weir_is_blank(byte)) {
            here->offset++;
            continue;
        }
        if (byte == '{' || byte == (here->in_array ? ']' : '['))
            return WEIR_SCAN_FOUND;
        if (byte != ',') {
            framer->record.lost = here->mid_line = true;
            framer->phase = WEIR_FRAMER_VALUE;
            return WEIR_SCAN_GOES_ON;
        }
        framer->record.doubt_lasts = true; /* a comma promises more */
        pass_punctuation(here, here->in_array);
    }
    return WEIR_SCAN_STARVED;
}

weir_scan weir_framer_scan_json(weir_framer *framer, const weir_frame_window *window)
{
    switch (framer->phase) {
    case WEIR_FRAMER_VALUE:
        return scan_value(framer, window);
    case WEIR_FRAMER_NEXT_LINE:
        return scan_next_line(framer, window);
    case WEIR_FRAMER_CLOSED:
        return scan_closed(framer, window);
    case WEIR_FRAMER_DOUBT:
        return scan_doubt(framer, window);
    default:
        return scan_between(framer, window);
    }
}
