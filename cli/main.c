#include "cli/help.h"
#include "cli/run.h"
#include "config/explain.h"
#include "core/file.h"
#include "core/log.h"

#include <unistd.h>

enum {
    EXIT_WRONG_CALL = 2
};

static weir_status use_plan(const weir_invocation *invocation, weir_buffer *out, weir_error *err)
{
    weir_plan *plan = NULL;
    WEIR_TRY(weir_invocation_load(invocation, &plan, err));
    weir_status status = WEIR_OK;
    if (invocation->command == WEIR_COMMAND_RUN)
        status = weir_run(plan, invocation, err);
    else if (invocation->command == WEIR_COMMAND_EXPLAIN)
        weir_plan_explain(plan, out);
    else
        weir_log_info("%s is valid", invocation->operand);
    weir_plan_free(plan);
    return status;
}

static weir_status perform(const weir_invocation *invocation, weir_buffer *out, weir_error *err)
{
    if (invocation->wants_version)
        weir_buffer_append_text(out, "weir " WEIR_VERSION "\n");
    else if (invocation->command != WEIR_COMMAND_HELP)
        return use_plan(invocation, out, err);
    else if (invocation->flags[WEIR_FLAG_MARKDOWN])
        weir_help_reference(out);
    else if (invocation->operand)
        return weir_help_topic(invocation->operand, out, err);
    else
        weir_help_overview(out);
    return WEIR_OK;
}

int main(int count, char **arguments)
{
    weir_error err;
    weir_invocation invocation;
    weir_buffer out = {0};
    weir_status status = weir_invocation_parse(arguments + (count > 0), &invocation, &err);
    if (status == WEIR_OK)
        status = perform(&invocation, &out, &err);
    if (status == WEIR_OK)
        status = weir_file_write(&weir_system_env, STDOUT_FILENO, "standard output",
                                 weir_buffer_bytes(&out), &err);
    weir_buffer_release(&out);
    if (status == WEIR_OK)
        return EXIT_SUCCESS;
    weir_log_error("%s", err.message);
    return status == WEIR_ERR_CONFIG ? EXIT_WRONG_CALL : EXIT_FAILURE;
}
