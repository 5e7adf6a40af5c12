#include "sinks/lake/lake.h"
#include "sinks/sinks.h"
#include "table/delta/table.h"

static weir_status delta_bind(void *untyped, weir_binding *binding, weir_error *err)
{
    weir_lake_plan *plan = untyped;
    plan->encoder = &weir_encoder_parquet;
    plan->format = "parquet";
    plan->table_type = &weir_table_delta;
    return weir_lake_bind(plan, binding, err);
}

const weir_operator_type weir_sink_delta = {
    .part = {.name = "delta",
             .help = "Appends to a Delta Lake table, each row exactly once.",
             .options = weir_parquet_options,
             .plan_size = sizeof(weir_lake_plan),
             .bind = delta_bind},
    WEIR_LAKE_OPERATOR,
};
