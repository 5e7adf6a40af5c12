/* Finds URLs in a text as twitter-text does, with or without `http://`, because a `#` inside one
 * starts no hashtag. All the calls for one text take linear time together. */
#pragma once

#include "core/buffer.h"

typedef struct {
    const uint8_t *start, *end;
} weir_span;

typedef struct {
    weir_span text;
    const uint8_t *next; /* the first character that may still come just before a URL */
    weir_span url;       /* the last one found */

    /* These keep a host name that fails from being read again for each of its characters. */
    weir_span label;                 /* the last run of a label's characters */
    const uint8_t *label_underscore; /* its last one, or NULL */
    weir_span searched;              /* no whole label in here ends a host */
} weir_url_finder;

weir_url_finder weir_url_finder_make(weir_span text);

/* Where the URL starts that holds the hash sign at `sign`, or NULL if none does. Signs must be
 * asked about in order. */
const uint8_t *weir_url_around(weir_url_finder *finder, const uint8_t *sign);

enum {
    WEIR_MAX_TOP_DOMAIN_SIZE = 33 /* bytes */
};

/* `name` is in lower case. */
bool weir_is_top_domain(const char *name);
