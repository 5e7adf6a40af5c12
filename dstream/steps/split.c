/* One row for each piece of a string. */
#include "dstream/steps/repeat.h"
#include "dstream/steps/steps.h"
#include "dstream/steps/utf8.h"

typedef struct {
    weir_cut_plan cut;
    const char *separator;
} split_plan;

static const weir_option options[] = {
    {.name = "column",
     .type = WEIR_OPT_TEXT,
     .offset = offsetof(split_plan, cut.column),
     .required = true,
     .help = "The string to split."},
    {.name = "as",
     .type = WEIR_OPT_TEXT,
     .offset = offsetof(split_plan, cut.as),
     .preset = "word",
     .help = "The column for the pieces. It replaces an input column of that name."},
    {.name = "separator",
     .type = WEIR_OPT_TEXT,
     .offset = offsetof(split_plan, separator),
     .preset_help = "runs of white space",
     .help = "The exact text between pieces. With one, empty pieces are kept."},
    {0},
};

static weir_status split_bind(void *plan_, weir_binding *binding, weir_error *err)
{
    split_plan *plan = plan_;
    if (plan->separator && !*plan->separator)
        return weir_binding_fail(binding, "separator", err,
                                 "it cannot be empty; leave it out to split at white space");
    return weir_cut_bind(&plan->cut, binding, err);
}

static void *split_scratch_new(const void *plan_)
{
    const split_plan *plan = plan_;
    return weir_repeater_new(plan->cut.to->parent);
}

typedef struct {
    weir_repeater *repeater;
    weir_column *pieces;
    size_t row;
} split_output;

static weir_status add_piece(const split_output *out, const uint8_t *start, const uint8_t *end,
                             weir_error *err)
{
    weir_bytes piece = {start, (size_t)(end - start)};
    weir_column_append_bytes(out->pieces, piece);
    return weir_repeater_add(out->repeater, out->row, piece.size, err);
}

static weir_status split_at_spaces(weir_bytes text, const split_output *out, weir_error *err)
{
    const uint8_t *end = text.data + text.size;
    const uint8_t *start = text.data;
    for (const uint8_t *next = start; next < end;) {
        const uint8_t *at = next;
        if (!weir_is_space(weir_utf8_take(&next)))
            continue;
        if (at > start)
            WEIR_TRY(add_piece(out, start, at, err));
        start = next;
    }
    return start < end ? add_piece(out, start, end, err) : WEIR_OK;
}

static weir_status split_at(weir_bytes separator, weir_bytes text, const split_output *out,
                            weir_error *err)
{
    const uint8_t *end = text.data + text.size;
    for (const uint8_t *start = text.data;;) {
        const uint8_t *at = memmem(start, (size_t)(end - start), separator.data, separator.size);
        if (!at)
            return add_piece(out, start, end, err);
        WEIR_TRY(add_piece(out, start, at, err));
        start = at + separator.size;
    }
}

static weir_status split_apply(const void *plan_, void *repeater, const weir_rows *rows,
                               const weir_call *call, weir_error *err)
{
    const split_plan *plan = plan_;
    const weir_column *texts = weir_rows_column(rows, plan->cut.from);
    weir_bytes separator = weir_text_bytes(plan->separator ? plan->separator : "");
    split_output out = {repeater, weir_repeater_column(repeater, plan->cut.to), 0};
    weir_repeater_start(repeater, rows, call);
    for (; out.row < rows->count; out.row++) {
        weir_bytes text = weir_column_bytes(texts, out.row);
        if (!weir_column_is_null(texts, out.row))
            WEIR_TRY(separator.size ? split_at(separator, text, &out, err)
                                    : split_at_spaces(text, &out, err));
    }
    return weir_repeater_flush(repeater, err);
}

const weir_operator_type weir_step_split = {
    .part = {.name = "split",
             .help = "Gives a row for each piece of a string, with the input's columns.",
             .options = options,
             .plan_size = sizeof(split_plan),
             .bind = split_bind},
    .scratch_new = split_scratch_new,
    .scratch_free = weir_repeater_free,
    .apply = split_apply,
};
