#include "dstream/steps/repeat.h"

static weir_field *find_named(weir_field *const *fields, size_t count, const char *name)
{
    for (size_t i = 0; i < count; i++)
        if (strcmp(fields[i]->name, name) == 0)
            return fields[i];
    return NULL;
}

weir_status weir_repeat_bind(weir_binding *binding, weir_field *const *added, size_t count,
                             weir_error *err)
{
    weir_arena *arena = binding->arena;
    const weir_field *input = binding->input.schema;
    binding->output.schema = weir_field_new(arena, binding->name, WEIR_STRUCT);
    for (size_t i = 0; i < input->child_count; i++) {
        weir_field *kept = input->children[i];
        weir_field *replacement = find_named(added, count, kept->name);
        weir_field_add(arena, binding->output.schema,
                       replacement ? replacement : weir_field_derive(arena, kept->name, kept));
    }
    for (size_t i = 0; i < count; i++) {
        if (!*added[i]->name)
            return weir_binding_fail(binding, "as", err, "a column's name cannot be empty");
        if (!added[i]->parent)
            WEIR_TRY(weir_binding_add_column(binding, "as", added[i], err));
    }
    return WEIR_OK;
}

weir_status weir_cut_bind(weir_cut_plan *plan, weir_binding *binding, weir_error *err)
{
    WEIR_TRY(weir_binding_column(binding, "column", plan->column, &plan->from, err));
    if (plan->from->type != WEIR_STRING)
        return weir_binding_fail(binding, "column", err, "'%s' is of type %s, not string",
                                 plan->column, weir_type_name(plan->from->type));
    plan->to = weir_field_new(binding->arena, plan->as, WEIR_STRING);
    WEIR_TRY(weir_repeat_bind(binding, &plan->to, 1, err));
    weir_field_use(plan->from);
    weir_field_use(plan->to);
    return WEIR_OK;
}

/* Whether a column of the output is used and repeats one of the input. */
static bool is_copied(const weir_field *field)
{
    return field->used && field->origin && !field->origin->parent->parent;
}

weir_repeater *weir_repeater_new(const weir_field *schema)
{
    weir_repeater *repeater = weir_alloc(1, sizeof *repeater);
    repeater->out = weir_column_new(schema);
    for (size_t i = 0; i < schema->child_count; i++)
        repeater->copies_columns |= is_copied(schema->children[i]);
    return repeater;
}

void weir_repeater_free(void *repeater)
{
    weir_column_free(((weir_repeater *)repeater)->out);
    free(repeater);
}

weir_column *weir_repeater_column(const weir_repeater *repeater, const weir_field *added)
{
    return repeater->out->children[weir_field_index(added)];
}

static void clear(weir_repeater *repeater)
{
    weir_column_truncate(repeater->out, 0);
    repeater->count = repeater->size = 0;
}

void weir_repeater_start(weir_repeater *repeater, const weir_rows *input, const weir_call *call)
{
    repeater->input = input;
    repeater->call = call;
    repeater->measured_row = SIZE_MAX;
    clear(repeater);
}

/* About what rows `start` to `end` of `from` would add to `to`. */
static size_t copy_size(const weir_column *to, const weir_column *from, size_t start, size_t end)
{
    size_t size = (end - start) * WEIR_MAX(to->width, sizeof(int32_t));
    if (from->offsets.size) {
        start = weir_column_offset(from, start);
        end = weir_column_offset(from, end);
    }
    if (weir_type_is_bytes(to->field->type))
        size += end - start;
    for (size_t i = 0; i < to->field->child_count; i++)
        if (to->children[i])
            size += copy_size(to->children[i], from->children[i], start, end);
    return size;
}

/* The columns that the output repeats keep their places. */
size_t weir_repeater_parent_size(weir_repeater *repeater, size_t parent)
{
    const weir_column *out = repeater->out;
    if (parent == repeater->measured_row)
        return repeater->measured_size;
    size_t size = 0;
    for (size_t i = 0; i < out->field->child_count; i++)
        if (is_copied(out->field->children[i]))
            size += copy_size(out->children[i], repeater->input->columns[i], parent, parent + 1);
    repeater->measured_row = parent;
    return repeater->measured_size = size;
}

weir_status weir_repeater_flush(weir_repeater *repeater, weir_error *err)
{
    const weir_rows *input = repeater->input;
    const uint32_t *parents = repeater->parents;
    weir_column *out = repeater->out;
    size_t count = out->length = repeater->count;
    if (!count)
        return WEIR_OK;
    for (size_t i = 0; i < out->field->child_count; i++)
        if (is_copied(out->field->children[i]))
            weir_column_gather(out->children[i], input->columns[i], parents, count);

    weir_rows rows = weir_column_rows(out);
    for (size_t i = 0; i < count; i++)
        repeater->times[i] = input->times[parents[i]];
    rows.times = repeater->times;
    if (input->origins) {
        for (size_t i = 0; i < count; i++)
            repeater->origins[i] = input->origins[parents[i]];
        rows.origins = repeater->origins;
    }
    weir_status status = weir_emit(repeater->call, &rows, err);
    clear(repeater);
    return status;
}
