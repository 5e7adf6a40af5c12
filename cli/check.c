/* The commands that load a pipeline file and do not run it. */
#include "cli/job.h"
#include "config/explain.h"
#include "core/log.h"

static const weir_flag *const flags[] = {&weir_flag_state_dir, &weir_flag_http, &weir_flag_threads,
                                         &weir_flag_memory, NULL};

static weir_status check(const weir_invocation *invocation, weir_buffer *out, weir_error *err)
{
    (void)out;
    weir_plan *plan;
    WEIR_TRY(weir_invocation_load_as(invocation, WEIR_SCHEMAS_AWAITED, &plan, err));
    const weir_part *source = weir_plan_awaiting(plan);
    if (source)
        weir_log_info(
            "%s is valid as far as can be told: the first run infers the schema of '%s', "
            "so of the steps and sinks after it only the options' names and forms are checked",
            invocation->operands[0], source->name);
    else
        weir_log_info("%s is valid", invocation->operands[0]);
    weir_plan_free(plan);
    return WEIR_OK;
}

static weir_status explain(const weir_invocation *invocation, weir_buffer *out, weir_error *err)
{
    weir_plan *plan;
    WEIR_TRY(weir_invocation_load_as(invocation, WEIR_SCHEMAS_AWAITED, &plan, err));
    weir_plan_explain(plan, out);
    weir_plan_free(plan);
    return WEIR_OK;
}

const weir_command weir_command_check = {
    .name = "check",
    .operands = "JOB",
    .help = "Validates a pipeline file without connecting to anything.",
    .flags = flags,
    .perform = check,
};

const weir_command weir_command_explain = {
    .name = "explain",
    .operands = "JOB",
    .help = "Prints the settings, the parts, the columns that are decoded and the stages.",
    .flags = flags,
    .perform = explain,
};
