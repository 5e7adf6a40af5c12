/* Writing checkpoints, and deleting the log files that they make needless. A checkpoint's rows are
 * actions, so they go as JSON through the decoder into the Parquet writer. */
#include "codec/decoder.h"
#include "core/ddl.h"
#include "core/file.h"
#include "core/timestamp.h"
#include "table/delta/action.h"
#include "table/delta/log_private.h"
#include "table/draft.h"

#include <inttypes.h>
#include <unistd.h>

enum {
    ROW_GROUP_TEXT = 4 << 20,
    MIN_INTERVAL = 10,
    MAX_INTERVAL = 100,
    FILES_PER_COMMIT = 1000,
    CLEANUPS_PER_RETENTION = 30,
};

/* A writer that paused between its listing and its commit must not find a name free again. */
#define MIN_LOG_RETENTION (WEIR_DAY / 24)

static const char columns[] =
    "protocol struct<minReaderVersion: int, minWriterVersion: int, readerFeatures: array<string>,"
    "  writerFeatures: array<string>>,"
    "metaData struct<id: string, name: string, description: string,"
    "  format: struct<provider: string, options: map<string, string>>, schemaString: string,"
    "  partitionColumns: array<string>, createdTime: bigint, configuration: map<string, string>>,"
    "txn struct<appId: string, version: bigint, lastUpdated: bigint>,"
    "domainMetadata struct<domain: string, configuration: string, removed: boolean>,"
    "add struct<path: string, partitionValues: map<string, string>, size: bigint,"
    "  modificationTime: bigint, dataChange: boolean, stats: string, tags: map<string, string>>,"
    "remove struct<path: string, deletionTimestamp: bigint, dataChange: boolean, size: bigint>";

typedef struct {
    weir_arena arena;
    weir_field *schema;
    weir_file_shape shape;
    weir_draft_recipe recipe;
    weir_draft draft;
    const char *name;
    weir_buffer lines; /* not yet written */
} checkpoint_file;

static weir_status begin(checkpoint_file *file, const weir_delta_log *log, weir_error *err)
{
    static const weir_table_type no_statistics = {0};
    WEIR_TRY(weir_ddl_parse_columns(columns, &file->arena, &file->schema, err));
    weir_field_use(file->schema);
    file->shape = (weir_file_shape){.columns = file->schema->children,
                                    .column_count = file->schema->child_count,
                                    .compression = WEIR_SNAPPY};
    file->recipe = (weir_draft_recipe){.env = log->env,
                                       .encoder = &weir_encoder_parquet,
                                       .table_type = &no_statistics,
                                       .folder = log->scratch_folder};
    file->name = weir_arena_format(&file->arena, "checkpoint-%" PRId64 "-%d-%p",
                                   log->env->now(log->env), (int)getpid(), (const void *)log);
    WEIR_TRY(weir_encoder_parquet.lay_out(&file->shape, &file->arena, &file->recipe.layout,
                                          &file->recipe.extension, err));
    return weir_folder_make_shared(log->env, log->scratch_folder, err);
}

static void reject(void *err, size_t record, const char *cause)
{
    (void)record;
    weir_fail(err, WEIR_ERR_DATA, "an action does not fit into a checkpoint: %s", cause);
}

static void ignore_advice(void *context, const char *advice)
{
    (void)context, (void)advice;
}

static weir_status decode(const checkpoint_file *file, weir_column *rows, weir_error *err)
{
    weir_buffer records = {0};
    weir_bytes rest = weir_buffer_bytes(&file->lines);
    for (weir_bytes line; weir_delta_take_line(&rest, &line);)
        *WEIR_PUSH(&records, weir_record) = (weir_record){
            .start = (uint32_t)(line.data - file->lines.data), .size = (uint32_t)line.size};
    size_t count = WEIR_COUNT(&records, weir_record);
    weir_decoded decoded = {.rows = rows, .reject = reject, .warn = ignore_advice, .context = err};
    void *decoder = weir_decoder_json.open(file->schema, file->schema->child_count);
    weir_decoder_json.decode(decoder, file->lines.data, WEIR_ITEMS(&records, weir_record), count,
                             &decoded);
    weir_decoder_json.close(decoder);
    weir_buffer_release(&decoded.origins);
    weir_buffer_release(&records);
    return rows->length == count ? WEIR_OK : WEIR_ERR_DATA;
}

static weir_status encode(checkpoint_file *file, const weir_column *column, weir_error *err)
{
    const weir_encoder_type *encoder = file->recipe.encoder;
    weir_rows rows = weir_column_rows(column);
    weir_buffer piece = {0};
    void *scratch = encoder->scratch_new(file->recipe.layout);
    encoder->shred(file->recipe.layout, scratch, &rows, NULL, rows.count, &piece);
    encoder->scratch_free(scratch);
    weir_bytes bytes = weir_buffer_bytes(&piece);
    weir_status status = weir_draft_write(&file->draft, &file->recipe, file->name, &bytes, 1,
                                          (int64_t)rows.count, NULL, err);
    weir_buffer_release(&piece);
    return status;
}

static weir_status write_row_group(checkpoint_file *file, weir_error *err)
{
    weir_column *rows = weir_column_new(file->schema);
    weir_status status = decode(file, rows, err);
    if (status == WEIR_OK)
        status = encode(file, rows, err);
    weir_column_free(rows);
    file->lines.size = 0;
    return status;
}

static void put_each(const char *kind, json_t *bodies, weir_buffer *lines)
{
    for (void *at = json_object_iter(bodies); at; at = json_object_iter_next(bodies, at))
        weir_delta_put_action(kind, json_incref(json_object_iter_value(at)), lines);
}

static weir_status write_actions(checkpoint_file *file, const weir_delta_log *log, weir_error *err)
{
    const weir_delta_snapshot *snapshot = &log->snapshot;
    weir_buffer *lines = &file->lines;
    weir_delta_put_action("protocol", json_incref(snapshot->protocol), lines);
    weir_delta_put_action("metaData", json_incref(snapshot->metadata), lines);
    put_each("txn", snapshot->transactions, lines);
    put_each("domainMetadata", snapshot->domains, lines);
    uint32_t cursor = 0;
    const char *key;
    for (weir_delta_file *data; (data = weir_delta_next_file(snapshot, &cursor, &key));) {
        if (lines->size >= ROW_GROUP_TEXT)
            WEIR_TRY(write_row_group(file, err));
        if (data->is_live)
            WEIR_TRY(
                weir_spool_get(&log->adds, data->action_offset, data->action_size, lines, err));
        else
            weir_delta_put_remove(key, data, data->time, false, lines);
        weir_buffer_append_byte(lines, '\n'); /* an empty line is no row */
    }
    return write_row_group(file, err);
}

static weir_status publish(checkpoint_file *file, weir_delta_log *log, weir_error *err)
{
    weir_data_file finished;
    WEIR_TRY(weir_draft_finish(&file->draft, &file->recipe, "", &finished, err));
    char *key = weir_delta_checkpoint_key(log->snapshot.version);
    char *hint =
        weir_format("{\"version\":%" PRId64 ",\"size\":%" PRId64 ",\"sizeInBytes\":%" PRId64 "}\n",
                    log->snapshot.version, finished.rows, finished.size);
    /* On a disk Spark keeps a checksum beside each file, and fails to read one that has changed. */
    const char *checksums[] = {
        WEIR_DELTA_LOG_FOLDER "._last_checkpoint.crc",
        weir_arena_format(&file->arena, WEIR_DELTA_LOG_FOLDER ".%s.crc", strchr(key, '/') + 1)};
    weir_status status = weir_storage_delete(log->storage, checksums, WEIR_LENGTH(checksums), err);
    if (status == WEIR_OK)
        status = weir_storage_import(log->storage, &(weir_move){finished.draft, key}, 1, err);
    if (status == WEIR_OK)
        status = weir_storage_write(log->storage, WEIR_DELTA_LAST_CHECKPOINT, weir_text_bytes(hint),
                                    err);
    free(hint);
    free(key);
    weir_data_file_release(&finished);
    return status;
}

static weir_status write_checkpoint(weir_delta_log *log, weir_error *err)
{
    checkpoint_file file = {0};
    weir_status status = begin(&file, log, err);
    if (status == WEIR_OK)
        status = write_actions(&file, log, err);
    if (status == WEIR_OK)
        status = publish(&file, log, err);
    if (status == WEIR_OK)
        log->checkpoint_version = log->snapshot.version;
    weir_draft_release(&file.draft, &file.recipe);
    weir_buffer_release(&file.lines);
    weir_arena_release(&file.arena);
    return status;
}

/* Keeps what a reader needs for the version that was current at `cutoff`, and for all later ones.
 */
static weir_status delete_expired(weir_delta_log *log, int64_t cutoff, weir_error *err)
{
    weir_delta_listing listing = {0};
    weir_status status = weir_delta_list(log->storage, 0, &listing, err);
    int64_t current = -1;
    WEIR_FOR_EACH (weir_delta_entry, entry, &listing.entries) {
        if (entry->is_commit && entry->file.modified > cutoff)
            break;
        current = entry->is_commit ? entry->version : current;
    }
    const weir_delta_entry *oldest = weir_delta_find_checkpoint(&listing, current);
    weir_buffer keys = {0};
    WEIR_FOR_EACH (weir_delta_entry, entry, &listing.entries)
        if (oldest && entry->version < oldest->version)
            *WEIR_PUSH(&keys, const char *) = entry->file.key;
    if (status == WEIR_OK)
        status = weir_storage_delete(log->storage, WEIR_ITEMS(&keys, const char *),
                                     WEIR_COUNT(&keys, const char *), err);
    weir_buffer_release(&keys);
    weir_delta_listing_release(&listing);
    return status;
}

/* A checkpoint costs as much as the table has files, so a large table gets them less often. */
static int64_t checkpoint_interval(const weir_delta_snapshot *snapshot)
{
    const char *text = weir_delta_property(snapshot, "delta.checkpointInterval");
    int64_t interval = text ? strtoll(text, NULL, 10) : 0;
    int64_t by_size = snapshot->files.count / FILES_PER_COMMIT;
    return interval > 0 ? interval : WEIR_MAX(MIN_INTERVAL, WEIR_MIN(by_size, MAX_INTERVAL));
}

weir_status weir_delta_log_maintain(weir_delta_log *log, weir_error *err)
{
    const weir_delta_snapshot *snapshot = &log->snapshot;
    if (snapshot->version - log->checkpoint_version < checkpoint_interval(snapshot))
        return WEIR_OK;
    int64_t now = log->env->now(log->env);
    WEIR_TRY(weir_delta_log_shrink(log, err));
    WEIR_TRY(write_checkpoint(log, err));
    if (now < log->next_cleanup ||
        weir_delta_property_is(snapshot, "delta.enableExpiredLogCleanup", "false"))
        return WEIR_OK;
    int64_t retention = WEIR_MAX(weir_delta_log_retention(snapshot), MIN_LOG_RETENTION);
    log->next_cleanup = now + WEIR_MIN(retention / CLEANUPS_PER_RETENTION, WEIR_DAY);
    return delete_expired(log, now - retention, err);
}
