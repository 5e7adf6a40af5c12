#include "ingest/format.h"

#include "core/schema_parse.h"

enum {
    FRAMING_NONE,
    FRAMING_CONFLUENT,
};

const weir_option weir_format_options[] = {
    {.name = "format",
     .type = WEIR_OPT_CHOICE,
     .offset = offsetof(weir_format_plan, kind),
     .choices = (const char *const[]){"json", "text", NULL},
     .preset = "json",
     .help = "What a record is: a JSON object, or UTF-8 text for one string column."},
    {.name = "schema",
     .type = WEIR_OPT_TREE,
     .offset = offsetof(weir_format_plan, declared),
     .preset_help = "`{value: string}` for text",
     .help = "The columns and their types. JSON needs one, and skips the fields that it lacks."},
    {.name = "framing",
     .type = WEIR_OPT_CHOICE,
     .offset = offsetof(weir_format_plan, framing),
     .choices = (const char *const[]){"none", "confluent", NULL},
     .preset = "none",
     .help = "`confluent` skips the five bytes that a Schema Registry's clients put before JSON."},
    {0},
};

static weir_status bind_text(weir_format_plan *plan, weir_binding *binding, weir_error *err)
{
    if (plan->framing != FRAMING_NONE)
        return weir_binding_fail(binding, "framing", err, "only JSON can be framed");
    if (!plan->schema) {
        plan->schema = weir_field_new(binding->arena, binding->name, WEIR_STRUCT);
        weir_field_add(binding->arena, plan->schema,
                       weir_field_new(binding->arena, "value", WEIR_STRING));
    }
    if (plan->schema->child_count != 1 || plan->schema->children[0]->type != WEIR_STRING)
        return weir_binding_fail(binding, "schema", err,
                                 "text is one string column, such as {line: string}");
    plan->decoder = &weir_decoder_text;
    return WEIR_OK;
}

static weir_status bind_json(weir_format_plan *plan, weir_binding *binding, weir_error *err)
{
    if (!plan->schema)
        return weir_binding_fail(binding, "schema", err,
                                 "JSON needs a schema, such as {ts: timestamp_ms, text: string}");
    plan->decoder =
        plan->framing == FRAMING_CONFLUENT ? &weir_decoder_confluent_json : &weir_decoder_json;
    return WEIR_OK;
}

weir_status weir_format_bind(weir_format_plan *plan, weir_binding *binding, weir_error *err)
{
    if (plan->declared)
        WEIR_TRY(weir_schema_parse(plan->declared, binding->arena, &plan->schema, err));
    WEIR_TRY(plan->kind == WEIR_FORMAT_TEXT ? bind_text(plan, binding, err)
                                            : bind_json(plan, binding, err));
    plan->column_count = plan->schema->child_count;
    binding->output.schema = plan->schema;
    return WEIR_OK;
}
