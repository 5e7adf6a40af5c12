#include "config/registry.h"

extern const weir_source_type weir_source_kafka;
extern const weir_source_type weir_source_file;
extern const weir_operator_type weir_step_select;
extern const weir_operator_type weir_step_split;
extern const weir_operator_type weir_step_explode;
extern const weir_operator_type weir_step_hashtags;
extern const weir_operator_type weir_step_window;
extern const weir_operator_type weir_step_top;
extern const weir_operator_type weir_sink_stdout;
extern const weir_operator_type weir_sink_http;
extern const weir_operator_type weir_sink_parquet;
extern const weir_operator_type weir_sink_delta;
extern const weir_operator_type weir_sink_file;

const weir_registered_type weir_registry[] = {
    {.role = WEIR_SOURCE, .source_type = &weir_source_kafka},
    {.role = WEIR_SOURCE, .source_type = &weir_source_file},
    {.role = WEIR_STEP, .operator_type = &weir_step_select},
    {.role = WEIR_STEP, .operator_type = &weir_step_split},
    {.role = WEIR_STEP, .operator_type = &weir_step_explode},
    {.role = WEIR_STEP, .operator_type = &weir_step_hashtags},
    {.role = WEIR_STEP, .operator_type = &weir_step_window},
    {.role = WEIR_STEP, .operator_type = &weir_step_top},
    {.role = WEIR_SINK, .operator_type = &weir_sink_stdout},
    {.role = WEIR_SINK, .operator_type = &weir_sink_http},
    {.role = WEIR_SINK, .operator_type = &weir_sink_parquet},
    {.role = WEIR_SINK, .operator_type = &weir_sink_delta},
    {.role = WEIR_SINK, .operator_type = &weir_sink_file},
};

const size_t weir_registry_size = WEIR_LENGTH(weir_registry);
