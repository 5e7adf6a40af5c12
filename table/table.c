#include "table/table.h"

void weir_data_file_release(weir_data_file *file)
{
    free(file->draft);
    free(file->key);
    free(file->statistics);
    json_decref(file->partition);
    *file = (weir_data_file){0};
}

weir_status weir_table_fail_fenced(const weir_table_context *context, weir_error *err)
{
    return weir_fail(err, WEIR_ERR_STATE,
                     "another copy of this job has committed to %s, so this one stops rather than "
                     "write the same rows again",
                     weir_storage_location(context->storage));
}

json_t *weir_table_partition_names(const weir_table_context *context)
{
    const weir_field *schema = context->schema;
    json_t *names = json_array();
    for (size_t i = schema->child_count - context->partition_column_count; i < schema->child_count;
         i++)
        json_array_append_new(names, json_string(schema->children[i]->name));
    return names;
}
