/* One row for each item of a list or a map. */
#include "dstream/steps/repeat.h"
#include "dstream/steps/steps.h"

enum {
    MAX_ADDED = 2 /* a key and a value */
};

typedef struct {
    const char *column;
    weir_texts as;
    bool keep_empty;

    weir_field *from;
    weir_field *added[MAX_ADDED];
    size_t added_count;
} explode_plan;

static const weir_option options[] = {
    {.name = "column",
     .type = WEIR_OPT_TEXT,
     .offset = offsetof(explode_plan, column),
     .required = true,
     .help = "The list or map."},
    {.name = "as",
     .type = WEIR_OPT_TEXT_LIST,
     .offset = offsetof(explode_plan, as),
     .preset_help = "the name of `column`",
     .help = "The column for the items; a map's are structs of `key` and `value`, or give two "
             "names for two columns. It replaces an input column of that name."},
    {.name = "keep_empty",
     .type = WEIR_OPT_BOOL,
     .offset = offsetof(explode_plan, keep_empty),
     .preset = "false",
     .help = "Give one row with a null item where the list or map is empty or null."},
    {0},
};

static weir_status explode_bind(void *plan_, weir_binding *binding, weir_error *err)
{
    explode_plan *plan = plan_;
    WEIR_TRY(weir_binding_column(binding, "column", plan->column, &plan->from, err));
    weir_type type = plan->from->type;
    if (type != WEIR_LIST && type != WEIR_MAP)
        return weir_binding_fail(binding, "column", err, "'%s' is of type %s, not a list or a map",
                                 plan->column, weir_type_name(type));
    if (plan->as.count > (type == WEIR_MAP ? MAX_ADDED : 1))
        return weir_binding_fail(binding, "as", err,
                                 "expected one name, or two for a map's key and value; found %zu",
                                 plan->as.count);
    weir_field *item = plan->from->children[0];
    plan->added_count = WEIR_MAX(plan->as.count, 1);
    for (size_t i = 0; i < plan->added_count; i++)
        plan->added[i] =
            weir_field_derive(binding->arena, plan->as.count ? plan->as.items[i] : plan->from->name,
                              plan->added_count == MAX_ADDED ? item->children[i] : item);
    weir_field_use_shape(plan->from);
    return weir_repeat_bind(binding, plan->added, plan->added_count, err);
}

static void *explode_scratch_new(const void *plan_)
{
    const explode_plan *plan = plan_;
    return weir_repeater_new(plan->added[0]->parent);
}

/* The added columns that are used, and where their values are. */
typedef struct {
    weir_column *to[MAX_ADDED];
    const weir_column *from[MAX_ADDED];
    size_t count;
} item_columns;

static item_columns find_item_columns(const explode_plan *plan, const weir_repeater *repeater,
                                      const weir_column *lists)
{
    item_columns columns = {0};
    const weir_column *items = lists->children[0];
    for (size_t i = 0; i < MAX_ADDED; i++) {
        if (i >= plan->added_count || !plan->added[i]->used)
            continue;
        columns.to[columns.count] = weir_repeater_column(repeater, plan->added[i]);
        columns.from[columns.count++] = plan->added_count == MAX_ADDED ? items->children[i] : items;
    }
    return columns;
}

static weir_status explode_apply(const void *plan_, void *repeater, const weir_rows *rows,
                                 const weir_call *call, weir_error *err)
{
    const explode_plan *plan = plan_;
    const weir_column *lists = weir_rows_column(rows, plan->from);
    item_columns columns = find_item_columns(plan, repeater, lists);
    weir_repeater_start(repeater, rows, call);
    /* Each item is copied once, so their size is bounded by the input's and need not be counted. */
    for (size_t row = 0; row < rows->count; row++) {
        size_t start = weir_column_offset(lists, row);
        size_t end = weir_column_offset(lists, row + 1);
        for (size_t item = start; item < end; item++) {
            for (size_t i = 0; i < columns.count; i++)
                weir_column_append_from(columns.to[i], columns.from[i], item);
            WEIR_TRY(weir_repeater_add(repeater, row, 0, err));
        }
        if (start == end && plan->keep_empty) {
            for (size_t i = 0; i < columns.count; i++)
                weir_column_append_nulls(columns.to[i], 1);
            WEIR_TRY(weir_repeater_add(repeater, row, 0, err));
        }
    }
    return weir_repeater_flush(repeater, err);
}

const weir_operator_type weir_step_explode = {
    .part = {.name = "explode",
             .help = "Gives a row for each item of a list or a map, with the input's columns.",
             .options = options,
             .plan_size = sizeof(explode_plan),
             .bind = explode_bind},
    .scratch_new = explode_scratch_new,
    .scratch_free = weir_repeater_free,
    .apply = explode_apply,
};
