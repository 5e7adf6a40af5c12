/* A URL is [http:// or https://] host [:port] [/path] [?query]. Each function here that takes a
 * position returns where its part ends. */
#include "dstream/steps/url.h"

#include "dstream/steps/utf8.h"

enum {
    MAX_LABEL_LENGTH = 63,
    MAX_URL_LENGTH = 4096, /* in UTF-16 units, with a scheme */
    MAX_SHORT_LINK_SLUG = 40,
};

static bool is_between(uint32_t code, uint32_t first, uint32_t last)
{
    return code >= first && code <= last;
}

static bool is_one_of(uint32_t code, const char *ascii)
{
    return code && code < 0x80 && strchr(ascii, (int)code);
}

static uint8_t to_lower(uint8_t byte)
{
    return is_between(byte, 'A', 'Z') ? byte | 0x20 : byte;
}

static bool is_digit(uint32_t code)
{
    return is_between(code, '0', '9');
}

static bool is_alphanumeric(uint32_t code)
{
    return is_digit(code) || is_between(code | 0x20, 'a', 'z');
}

static bool is_accented_latin(uint32_t code)
{
    static const uint16_t african_and_hawaiian[] = {0x253, 0x254, 0x256, 0x257, 0x259, 0x25b, 0x263,
                                                    0x268, 0x26f, 0x272, 0x289, 0x28b, 0x2bb};
    if (code <= 0x24f)
        return code >= 0xc0 && code != 0xd7 && code != 0xf7;
    for (size_t i = 0; code < 0x300 && i < WEIR_LENGTH(african_and_hawaiian); i++)
        if (code == african_and_hawaiian[i])
            return true;
    return is_between(code, 0x300, 0x36f) || is_between(code, 0x1e00, 0x1eff);
}

static bool is_host_letter(uint32_t code)
{
    return is_alphanumeric(code) || is_accented_latin(code);
}

/* After a scheme, a host of one label may be in any script. */
static bool is_world_letter(uint32_t code)
{
    return !is_one_of(code, "-_!\"#$%&'()*+,./:;<=>?@[]^`{|}~") &&
           !is_between(code, 0x2000, 0x206f) && (!weir_is_space(code) || code == 0x85);
}

static bool is_world_label_part(uint32_t code)
{
    return is_world_letter(code) || code == '-';
}

static bool is_punycode_part(uint32_t code)
{
    return is_alphanumeric(code) || code == '-';
}

static bool can_end_path(uint32_t code)
{
    return is_host_letter(code) || is_between(code, 0x400, 0x4ff) || is_one_of(code, "=_#/-+");
}

static bool is_path_part(uint32_t code)
{
    return can_end_path(code) || code == 0x2013 || is_one_of(code, "!*';:,.$%[]~|&@");
}

static bool can_end_query(uint32_t code)
{
    return is_alphanumeric(code) || is_one_of(code, "-_&=#/");
}

static bool is_query_part(uint32_t code)
{
    return can_end_query(code) || is_one_of(code, "!?*'();:+$%[].,~|@");
}

static bool can_precede_url(uint32_t code)
{
    return !is_alphanumeric(code) && !is_one_of(code, "@$#") && code != 0xff20 && code != 0xff03 &&
           code != 0xfeff && code != 0xfffe && code != 0xffff;
}

static inline const uint8_t *skip_all(const uint8_t *at, const uint8_t *end,
                                      bool (*is_part)(uint32_t))
{
    for (const uint8_t *next = at; at < end && is_part(weir_utf8_take(&next));)
        at = next;
    return at;
}

/* In either case. NULL if it is not there. */
static const uint8_t *skip_text(const uint8_t *at, const uint8_t *end, const char *lower)
{
    for (; *lower; lower++, at++)
        if (at == end || to_lower(*at) != (uint8_t)*lower)
            return NULL;
    return at;
}

static const uint8_t *skip_scheme(const uint8_t *at, const uint8_t *end)
{
    const uint8_t *after = skip_text(at, end, "https://");
    return after ? after : skip_text(at, end, "http://");
}

static bool follows_scheme(const weir_url_finder *finder, const uint8_t *at)
{
    for (size_t size = strlen("http://"); size <= strlen("https://"); size++)
        if ((size_t)(at - finder->text.start) >= size && skip_scheme(at - size, at) == at)
            return true;
    return false;
}

/* The longest known one. NULL if there is none. */
static const uint8_t *skip_top_domain(const uint8_t *at, const uint8_t *end)
{
    char name[WEIR_MAX_TOP_DOMAIN_SIZE + 1];
    const uint8_t *found = NULL;
    for (size_t size = 0; size < WEIR_MAX_TOP_DOMAIN_SIZE && at < end;) {
        if (*at < 0x80 && !is_alphanumeric(*at))
            break;
        name[size++] = (char)to_lower(*at++);
        name[size] = 0;
        bool goes_on = at < end && (weir_utf8_is_continuation(*at) || is_alphanumeric(*at) ||
                                    is_one_of(*at, "@+-"));
        if (!goes_on && weir_is_top_domain(name))
            found = at;
    }
    return found;
}

static const uint8_t *skip_last_label(const uint8_t *at, const uint8_t *end)
{
    const uint8_t *known = skip_top_domain(at, end);
    const uint8_t *encoded = skip_text(at, end, "xn--");
    if (known || !encoded)
        return known;
    const uint8_t *after = skip_all(encoded, end, is_punycode_part);
    return after > encoded ? after : NULL;
}

static bool is_inside(weir_span span, const uint8_t *at)
{
    return at >= span.start && at < span.end;
}

static bool is_label_part(uint32_t code)
{
    return is_host_letter(code) || code == '-' || code == '_';
}

/* A label and its dot. NULL if there is none. */
static const uint8_t *skip_label(weir_url_finder *finder, const uint8_t *at)
{
    const uint8_t *end = finder->text.end;
    if (at == end || !is_host_letter(weir_utf8_at(at)))
        return NULL;
    if (!is_inside(finder->label, at)) {
        finder->label = (weir_span){at, skip_all(at, end, is_label_part)};
        finder->label_underscore = memrchr(at, '_', (size_t)(finder->label.end - at));
    }
    const uint8_t *dot = finder->label.end;
    return dot < end && *dot == '.' && is_host_letter(weir_utf8_before(dot)) ? dot + 1 : NULL;
}

/* As many labels as can be, the last without an underscore, and then a top-level domain. */
static const uint8_t *skip_latin_host(weir_url_finder *finder, const uint8_t *start)
{
    bool searched = is_inside(finder->searched, start);
    const uint8_t *found = NULL;
    const uint8_t *at = start;
    for (const uint8_t *next; (next = skip_label(finder, at)); at = next) {
        bool has_underscore = finder->label_underscore && finder->label_underscore >= at;
        const uint8_t *host_end = has_underscore ? NULL : skip_last_label(next, finder->text.end);
        found = host_end ? host_end : found;
        if (searched)
            return found;
    }
    if (!searched)
        finder->searched = (weir_span){found ? found : start, at};
    return found;
}

static const uint8_t *skip_host(weir_url_finder *finder, const uint8_t *at)
{
    const uint8_t *end = finder->text.end;
    const uint8_t *latin = skip_latin_host(finder, at);
    if (latin || !follows_scheme(finder, at))
        return latin;
    const uint8_t *dot = skip_all(at, end, is_world_label_part);
    bool is_label = dot > at && dot < end && *dot == '.' && *at != '-' && dot[-1] != '-';
    return is_label ? skip_top_domain(dot + 1, end) : NULL;
}

static const uint8_t *skip_port(const uint8_t *at, const uint8_t *end)
{
    return end - at > 1 && *at == ':' && is_digit(at[1]) ? skip_all(at + 1, end, is_digit) : at;
}

/* Round brackets that are not empty; if `outer`, they may hold one more pair. NULL if they fail. */
static const uint8_t *skip_brackets(const uint8_t *open, const uint8_t *end, bool outer)
{
    const uint8_t *at = skip_all(open + 1, end, is_path_part);
    if (outer && at < end && *at == '(') {
        at = skip_brackets(at, end, false);
        if (!at)
            return NULL;
        at = skip_all(at, end, is_path_part);
    }
    return at > open + 1 && at < end && *at == ')' ? at + 1 : NULL;
}

/* Punctuation after the last letter belongs to the sentence. */
static const uint8_t *skip_path(const uint8_t *at, const uint8_t *end)
{
    const uint8_t *kept = at;
    if (at == end || *at != '/')
        return kept;
    while (at < end) {
        if (*at == '(') {
            bool after_letter = at == kept;
            at = skip_brackets(at, end, true);
            if (!at)
                break;
            kept = after_letter ? at : kept;
            continue;
        }
        uint32_t code = weir_utf8_take(&at);
        if (can_end_path(code))
            kept = at;
        else if (!is_path_part(code))
            break;
    }
    return kept;
}

static const uint8_t *skip_query(const uint8_t *at, const uint8_t *end)
{
    if (at == end || *at != '?')
        return at;
    const uint8_t *kept = skip_all(at, end, is_query_part);
    while (kept > at && !can_end_query(kept[-1]))
        kept--;
    return kept;
}

/* A t.co link's path is only a slug. NULL if that is too long to be one. */
static const uint8_t *trim_short_link(const uint8_t *host, const uint8_t *end)
{
    const uint8_t *slug = skip_text(host, end, "t.co/");
    const uint8_t *slug_end = slug ? skip_all(slug, end, is_alphanumeric) : NULL;
    if (slug_end == slug)
        return end;
    return slug_end - slug <= MAX_SHORT_LINK_SLUG ? skip_query(slug_end, end) : NULL;
}

static size_t utf16_length(const uint8_t *at, const uint8_t *end)
{
    size_t length = 0;
    for (; at < end; at++)
        length += (size_t)!weir_utf8_is_continuation(*at) + (*at >= 0xf0);
    return length;
}

static bool labels_fit(weir_span host)
{
    for (const uint8_t *at = host.start, *dot; at < host.end; at = dot + 1) {
        dot = memchr(at, '.', (size_t)(host.end - at));
        dot = dot ? dot : host.end;
        if (utf16_length(at, dot) > MAX_LABEL_LENGTH)
            return false;
    }
    return true;
}

/* Returns whether something of a URL's shape starts here. The search goes on after it, even if it
 * turns out not to count as a URL. */
static bool match_at(weir_url_finder *finder, const uint8_t *start)
{
    const uint8_t *end = finder->text.end;
    const uint8_t *after_scheme = skip_scheme(start, end);
    weir_span host = {after_scheme ? after_scheme : start, NULL};
    host.end = skip_host(finder, host.start);
    if (!host.end)
        return false;
    finder->next = end = skip_query(skip_path(skip_port(host.end, end), end), end);

    if (after_scheme)
        end = trim_short_link(host.start, end);
    else if (start > finder->text.start && is_one_of(start[-1], "-_./"))
        end = NULL;
    size_t missing = after_scheme ? 0 : strlen("https://");
    if (end && labels_fit(host) && missing + utf16_length(start, end) <= MAX_URL_LENGTH)
        finder->url = (weir_span){start, end};
    return true;
}

static void try_next(weir_url_finder *finder)
{
    const uint8_t *before = finder->next;
    bool matched = can_precede_url(weir_utf8_take(&finder->next)) && match_at(finder, finder->next);
    if (!matched && before == finder->text.start)
        match_at(finder, before);
}

/* No URL holds a space, and only one with a slash or a question mark reaches a hash sign. */
static const uint8_t *where_to_search(const uint8_t *from, const uint8_t *sign)
{
    bool possible = false;
    const uint8_t *at = sign;
    while (at > from && !weir_is_ascii_space(*at)) {
        at--;
        possible |= *at == '/' || *at == '?';
    }
    return possible ? at : sign;
}

weir_url_finder weir_url_finder_make(weir_span text)
{
    weir_span none = {text.start, text.start};
    return (weir_url_finder){
        .text = text, .next = text.start, .url = none, .label = none, .searched = none};
}

const uint8_t *weir_url_around(weir_url_finder *finder, const uint8_t *sign)
{
    if (finder->next < sign)
        finder->next = where_to_search(finder->next, sign);
    while (finder->next < sign)
        try_next(finder);
    return is_inside(finder->url, sign) ? finder->url.start : NULL;
}
