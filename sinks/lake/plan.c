/* A lake sink's options, and its parallel half. Its partial is a series of
 *
 *   folder size:varint  folder  rows:varint  piece size:i64  piece */
#include "core/wire.h"
#include "sinks/lake/lake.h"
#include "table/hive.h"

const weir_option weir_lake_options[] = {
    {.name = "path",
     .type = WEIR_OPT_PATH,
     .offset = offsetof(weir_lake_plan, path),
     .required = true,
     .takes_url = true,
     .help = "A folder, or `s3://BUCKET/PREFIX`."},
    {.name = "partition_by",
     .type = WEIR_OPT_TREE,
     .offset = offsetof(weir_lake_plan, partition_by),
     .help = "Folders, outermost first: a map of name to a column, `day(column)` or `hour(column)` "
             "in UTC, or a list of those."},
    {.name = "commit_interval",
     .type = WEIR_OPT_DURATION,
     .offset = offsetof(weir_lake_plan, commit_interval),
     .preset = "60s",
     .min = WEIR_MILLISECOND,
     .max = WEIR_DAY,
     .help = "The longest that a row is held before readers see it."},
    {.name = "target_file_size",
     .type = WEIR_OPT_SIZE,
     .offset = offsetof(weir_lake_plan, target_file_size),
     .preset = "256MiB",
     .min = 1024,
     .max = INT64_C(4) << 30,
     .help = "A file that reaches this size is finished, and the sink commits early."},
    {.type = WEIR_OPT_INCLUDE, .offset = offsetof(weir_lake_plan, s3), .table = weir_s3_options},
    {0},
};

typedef struct {
    const weir_lake_plan *plan;
    weir_splitter splitter;
    void *encoder_scratch;
    weir_buffer text;
} lake_scratch;

weir_status weir_lake_bind(weir_lake_plan *plan, weir_binding *binding, weir_error *err)
{
    weir_error cause;
    if (weir_storage_check(plan->path, &plan->s3, &cause) != WEIR_OK)
        return weir_binding_fail(binding, "path", err, "%s", cause.message);
    weir_partitioning *partitioning = &plan->partitioning;
    WEIR_TRY(weir_partitioning_bind(partitioning, plan->partition_by, binding, err));
    plan->horizon = binding->input.horizon;
    plan->row_writer = weir_json_writer_new(binding->arena, binding->input.schema);

    weir_file_shape *shape = weir_arena_alloc(binding->arena, 1, sizeof *shape);
    *shape = (weir_file_shape){partitioning->file_columns, partitioning->file_column_count,
                               plan->compression};
    weir_status status =
        plan->encoder->lay_out(shape, binding->arena, &plan->layout, &plan->extension, &cause);
    if (status == WEIR_OK && plan->table_type->check_schema)
        status = plan->table_type->check_schema(partitioning->table_schema, &cause);
    return status == WEIR_OK ? status
                             : weir_binding_fail(binding, "from", err, "%s", cause.message);
}

void *weir_lake_scratch_new(const void *untyped)
{
    const weir_lake_plan *plan = untyped;
    lake_scratch *scratch = weir_alloc(1, sizeof *scratch);
    scratch->plan = plan;
    weir_splitter_init(&scratch->splitter);
    if (plan->encoder->scratch_new)
        scratch->encoder_scratch = plan->encoder->scratch_new(plan->layout);
    return scratch;
}

void weir_lake_scratch_free(void *untyped)
{
    lake_scratch *scratch = untyped;
    if (scratch->encoder_scratch)
        scratch->plan->encoder->scratch_free(scratch->encoder_scratch);
    weir_splitter_release(&scratch->splitter);
    weir_buffer_release(&scratch->text);
    free(scratch);
}

static void reject_group(lake_scratch *scratch, const weir_rows *rows, const weir_row_group *group,
                         const weir_folder_level *level, const weir_call *call)
{
    char *cause =
        weir_format("%s: the value is too long for a folder: a name may take %d bytes once "
                    "escaped, and all levels together %d",
                    level->name, WEIR_MAX_FOLDER_NAME, WEIR_MAX_FOLDER_PATH);
    for (size_t i = 0; i < group->count; i++) {
        size_t row = group->rows ? group->rows[i] : i;
        scratch->text.size = 0;
        weir_json_write_row(scratch->plan->row_writer, rows, row, &scratch->text);
        weir_reject_row(call, rows, row, weir_buffer_bytes(&scratch->text), cause);
    }
    free(cause);
}

weir_status weir_lake_apply(const void *untyped, void *untyped_scratch, const weir_rows *rows,
                            const weir_call *call, weir_error *err)
{
    (void)err;
    const weir_lake_plan *plan = untyped;
    lake_scratch *scratch = untyped_scratch;
    weir_buffer *out = call->partial;
    weir_split_rows(&scratch->splitter, &plan->partitioning, rows, call->hash_seed);
    WEIR_FOR_EACH (weir_row_group, group, &scratch->splitter.groups) {
        scratch->text.size = 0;
        const weir_folder_level *too_long =
            weir_append_folders(&scratch->splitter, &plan->partitioning,
                                group->rows ? group->rows[0] : 0, &scratch->text);
        if (too_long) {
            reject_group(scratch, rows, group, too_long, call);
            continue;
        }
        weir_put_bytes(out, weir_buffer_bytes(&scratch->text));
        weir_put_varint(out, group->count);
        weir_put_int64(out, 0);
        size_t start = out->size;
        plan->encoder->shred(plan->layout, scratch->encoder_scratch, rows, group->rows,
                             group->count, out);
        int64_t size = (int64_t)(out->size - start);
        memcpy(out->data + start - sizeof size, &size, sizeof size);
    }
    return WEIR_OK;
}
