#include "bench/tweets/wide.h"

#include "bench/tweets/words.h"
#include "core/alloc.h"

#include <inttypes.h>

typedef enum {
    LABEL,
    PHRASE,
    TOKEN,
    COUNT,
    REFERENCE,
    AMOUNT,
    FLAG,
    TIME,
    LABELS,
    NUMBERS,
} leaf_type;

static const struct {
    const char *name, *schema;
} leaf_types[] = {
    [LABEL] = {"label", "\"string\""},     [PHRASE] = {"note", "\"string\""},
    [TOKEN] = {"token", "\"string\""},     [COUNT] = {"count", "\"int\""},
    [REFERENCE] = {"ref", "\"bigint\""},   [AMOUNT] = {"amount", "\"double\""},
    [FLAG] = {"flag", "\"boolean\""},      [TIME] = {"time", "\"bigint\""},
    [LABELS] = {"labels", "[\"string\"]"}, [NUMBERS] = {"sizes", "[\"int\"]"},
};

static const char *const subjects[] = {"page", "cart",  "order",   "video",
                                       "ad",   "query", "account", "message"};
static const char *const verbs[] = {"open", "view", "edit", "share", "close"};

/* A kind's last leaves are in a struct `context`, and the last of those in its `origin`. */
enum {
    KINDS = WEIR_LENGTH(subjects) * WEIR_LENGTH(verbs),
    LEAVES = 50,
    CONTEXT_START = 44,
    ORIGIN_START = 48,
};

/* A stride coprime to the length gives each kind the same mix in another order. */
static leaf_type type_of(uint32_t kind, uint32_t leaf)
{
    static const leaf_type mix[] = {
        LABEL, COUNT, FLAG,  AMOUNT, LABEL, REFERENCE, PHRASE,  COUNT,     LABEL,
        TIME,  FLAG,  TOKEN, LABELS, COUNT, AMOUNT,    LABEL,   REFERENCE, FLAG,
        LABEL, COUNT, TIME,  AMOUNT, LABEL, PHRASE,    NUMBERS,
    };
    return mix[(kind + leaf * 7) % WEIR_LENGTH(mix)];
}

static void write_kind_name(uint32_t kind, weir_buffer *json)
{
    weir_buffer_printf(json, "\"%s_%s\"", subjects[kind / WEIR_LENGTH(verbs)],
                       verbs[kind % WEIR_LENGTH(verbs)]);
}

static void separate(weir_buffer *json)
{
    uint8_t last = json->data[json->size - 1];
    if (last != '{' && last != '[')
        weir_buffer_append_byte(json, ',');
}

static const char *word(tweet_random *random, uint32_t choices)
{
    const word_list *topics = &english_vocabulary.topics;
    return topics->items[random_below(random, choices) % topics->count];
}

static void write_scalar(tweet_random *random, leaf_type type, int64_t time_ms, weir_buffer *json)
{
    uint32_t bits = 2U << random_below(random, 12);
    uint32_t small = random_below(random, bits);
    switch (type) {
    case LABEL:
    case LABELS:
        weir_buffer_printf(json, "\"%s\"", word(random, 12));
        break;
    case PHRASE:
        weir_buffer_printf(json, "\"%s", word(random, 1000));
        for (uint32_t more = 1 + small % 4; more; more--)
            weir_buffer_printf(json, " %s", word(random, 1000));
        weir_buffer_append_byte(json, '"');
        break;
    case TOKEN:
        weir_buffer_printf(json, "\"%016" PRIx64 "\"", random_next(random));
        break;
    case COUNT:
    case NUMBERS:
        weir_buffer_printf(json, "%u", small);
        break;
    case REFERENCE:
        weir_buffer_printf(json, "%u", random_below(random, 100000000));
        break;
    case AMOUNT:
        weir_buffer_printf(json, "%u.%02u", small, random_below(random, 100));
        break;
    case FLAG:
        weir_buffer_append_text(json, random_percent(random, 20) ? "true" : "false");
        break;
    case TIME:
        weir_buffer_printf(json, "%" PRId64, time_ms - small * 100);
        break;
    }
}

static void write_value(tweet_random *random, leaf_type type, int64_t time_ms, weir_buffer *json)
{
    if (type != LABELS && type != NUMBERS) {
        write_scalar(random, type, time_ms, json);
        return;
    }
    weir_buffer_append_byte(json, '[');
    for (uint32_t left = random_below(random, 5); left; left--) {
        separate(json);
        write_scalar(random, type, time_ms, json);
    }
    weir_buffer_append_byte(json, ']');
}

/* With no `random`, writes every leaf with its type. Otherwise the first few are always there, and
 * the rest, and each of the two structs, now and then. */
static void write_kind(tweet_random *random, uint32_t kind, int64_t time_ms, weir_buffer *json)
{
    write_kind_name(kind, json);
    weir_buffer_append_text(json, ":{");
    uint32_t depth = 1;
    for (uint32_t leaf = 0; leaf < LEAVES; leaf++) {
        if (leaf == CONTEXT_START || leaf == ORIGIN_START) {
            if (random && random_percent(random, 50))
                break;
            separate(json);
            weir_buffer_append_text(json, leaf == CONTEXT_START ? "\"context\":{" : "\"origin\":{");
            depth++;
        }
        if (random && leaf >= 5 && !random_percent(random, leaf < CONTEXT_START ? 25 : 70))
            continue;
        leaf_type type = type_of(kind, leaf);
        separate(json);
        weir_buffer_printf(json, "\"%s_%u\":", leaf_types[type].name, leaf);
        if (random)
            write_value(random, type, time_ms, json);
        else
            weir_buffer_append_text(json, leaf_types[type].schema);
    }
    while (depth--)
        weir_buffer_append_byte(json, '}');
}

void wide_write_members(tweet_random *random, int64_t time_ms, weir_buffer *json)
{
    /* The first kind is 1 event in 9, and the last 1 in 1,600. */
    uint32_t kind = random_below(random, 1 + random_below(random, KINDS));
    weir_buffer_append_text(json, "\"type\":");
    write_kind_name(kind, json);
    weir_buffer_printf(json, ",\"user\":\"u%u\",\"payload\":{", random_below(random, 200000));
    write_kind(random, kind, time_ms, json);
    weir_buffer_append_byte(json, '}');
}

void wide_write_schema(weir_buffer *json)
{
    weir_buffer_append_text(json, "{\"id\":\"bigint\",\"ts\":\"timestamp_ms\",\"type\":\"string\","
                                  "\"user\":\"string\",\"payload\":{");
    for (uint32_t kind = 0; kind < KINDS; kind++) {
        weir_buffer_append_text(json, kind ? ",\n" : "\n");
        write_kind(NULL, kind, 0, json);
    }
    weir_buffer_append_text(json, "\n}}\n");
}
