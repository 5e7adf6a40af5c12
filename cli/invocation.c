#include "cli/invocation.h"

#include "core/suggest.h"

enum {
    FOR_RUN = 1 << WEIR_COMMAND_RUN,
    FOR_JOBS = FOR_RUN | 1 << WEIR_COMMAND_CHECK | 1 << WEIR_COMMAND_EXPLAIN,
    FOR_HELP = 1 << WEIR_COMMAND_HELP,
};

const weir_command weir_commands[WEIR_COMMAND_COUNT] = {
    [WEIR_COMMAND_RUN] = {.name = "run",
                          .operand = "JOB",
                          .help = "Runs a pipeline file until SIGTERM or SIGINT, then checkpoints "
                                  "and exits."},
    [WEIR_COMMAND_CHECK] = {.name = "check",
                            .operand = "JOB",
                            .help = "Validates a pipeline file without connecting to anything."},
    [WEIR_COMMAND_EXPLAIN] = {.name = "explain",
                              .operand = "JOB",
                              .help = "Prints the settings, the parts, the columns that are "
                                      "decoded and the stages."},
    [WEIR_COMMAND_HELP] = {.name = "help",
                           .operand = "[TOPIC]",
                           .help = "Describes a command, a type of source, step or sink, or the "
                                   "settings of a `job`."},
};

const weir_flag weir_flags[WEIR_FLAG_COUNT] = {
    [WEIR_FLAG_ONCE] = {.name = "--once",
                        .commands = FOR_RUN,
                        .help = "Read what is there now, checkpoint and exit. Windows stay open "
                                "for the next run."},
    [WEIR_FLAG_DRAIN] = {.name = "--drain",
                         .commands = FOR_RUN,
                         .help = "As `--once`, but the input has ended: read an unfinished last "
                                 "line, and close every window."},
    [WEIR_FLAG_ACCEPT_LOSS] = {.name = "--accept-loss",
                               .commands = FOR_RUN,
                               .help = "Go on when stored positions no longer exist in a source."},
    [WEIR_FLAG_REPORT] = {.name = "--report",
                          .operand = "FILE",
                          .commands = FOR_RUN,
                          .help = "Write the run's counters there as JSON, also if it fails."},
    [WEIR_FLAG_STATE_DIR] = {.name = "--state-dir",
                             .operand = "DIR",
                             .setting = "state_dir",
                             .variable = "WEIR_STATE_DIR",
                             .commands = FOR_JOBS,
                             .help = "The folder for offsets, window state and dead letters."},
    [WEIR_FLAG_HTTP] = {.name = "--http",
                        .operand = "HOST:PORT",
                        .setting = "http",
                        .variable = "WEIR_HTTP",
                        .commands = FOR_JOBS,
                        .help = "Where to serve health, metrics and results."},
    [WEIR_FLAG_THREADS] = {.name = "--threads",
                           .operand = "N",
                           .setting = "threads",
                           .variable = "WEIR_THREADS",
                           .commands = FOR_JOBS,
                           .help = "Threads in the task pool."},
    [WEIR_FLAG_MEMORY] = {.name = "--memory",
                          .operand = "SIZE",
                          .setting = "memory",
                          .variable = "WEIR_MEMORY",
                          .commands = FOR_JOBS,
                          .help = "The memory that queues, batches and caches are sized for."},
    [WEIR_FLAG_MARKDOWN] = {.name = "--markdown",
                            .commands = FOR_HELP,
                            .help = "Print the whole reference, as Markdown."},
};

static weir_status find_command(const char *name, weir_command_id *command, weir_error *err)
{
    weir_buffer names = {0};
    for (*command = 0; *command < WEIR_COMMAND_COUNT; ++*command) {
        if (strcmp(weir_commands[*command].name, name) == 0)
            break;
        *WEIR_PUSH(&names, const char *) = weir_commands[*command].name;
    }
    weir_status status =
        *command < WEIR_COMMAND_COUNT ? WEIR_OK : weir_fail_unknown("command", name, &names, err);
    weir_buffer_release(&names);
    return status;
}

/* `argument` may go on with "=VALUE". NULL after an error. */
static const weir_flag *find_flag(weir_command_id command, const char *argument, weir_error *err)
{
    size_t size = strcspn(argument, "=");
    weir_buffer names = {0};
    const weir_flag *found = NULL;
    for (const weir_flag *flag = weir_flags; flag < weir_flags + WEIR_FLAG_COUNT; flag++) {
        if (!weir_command_takes(command, flag))
            continue;
        *WEIR_PUSH(&names, const char *) = flag->name;
        if (strlen(flag->name) == size && strncmp(flag->name, argument, size) == 0)
            found = flag;
    }
    if (!found)
        weir_error_at(err, weir_fail_unknown("flag", argument, &names, err), "%s",
                      weir_commands[command].name);
    weir_buffer_release(&names);
    return found;
}

/* Steps over the flag's value, if that is the next argument. */
static weir_status read_flag(char ***at, weir_invocation *invocation, weir_error *err)
{
    const weir_flag *flag = find_flag(invocation->command, **at, err);
    if (!flag)
        return WEIR_ERR_CONFIG;
    const char *equals = strchr(**at, '=');
    const char *value = equals ? equals + 1 : "";
    if (!flag->operand && equals)
        return weir_fail(err, WEIR_ERR_CONFIG, "%s takes no value", flag->name);
    if (flag->operand && !equals && (*at)[1] && strncmp((*at)[1], "--", 2) != 0)
        value = *++*at;
    if (flag->operand && !*value)
        return weir_fail(err, WEIR_ERR_CONFIG, "%s needs a value: %s %s", flag->name, flag->name,
                         flag->operand);
    invocation->flags[flag - weir_flags] = value;
    return WEIR_OK;
}

static bool asks_for_help(const char *argument)
{
    return strcmp(argument, "--help") == 0 || strcmp(argument, "-h") == 0;
}

static weir_status read_arguments(char **at, weir_invocation *invocation, weir_error *err)
{
    const weir_command *command = &weir_commands[invocation->command];
    for (bool flags_ended = false; *at; at++) {
        bool is_flag = !flags_ended && (*at)[0] == '-';
        if (is_flag && asks_for_help(*at)) {
            *invocation = (weir_invocation){.command = WEIR_COMMAND_HELP, .operand = command->name};
            return WEIR_OK;
        }
        if (is_flag && strcmp(*at, "--") == 0)
            flags_ended = true;
        else if (is_flag)
            WEIR_TRY(read_flag(&at, invocation, err));
        else if (invocation->operand)
            return weir_fail(err, WEIR_ERR_CONFIG, "too many arguments for `weir %s %s`",
                             command->name, command->operand);
        else
            invocation->operand = *at;
    }
    if (!invocation->operand && invocation->command != WEIR_COMMAND_HELP)
        return weir_fail(err, WEIR_ERR_CONFIG, "name a pipeline file: weir %s %s", command->name,
                         command->operand);
    return WEIR_OK;
}

weir_status weir_invocation_parse(char **arguments, weir_invocation *invocation, weir_error *err)
{
    *invocation = (weir_invocation){.command = WEIR_COMMAND_HELP};
    if (!arguments[0])
        return weir_fail(err, WEIR_ERR_CONFIG, "name a command; `weir --help` lists them");
    invocation->wants_version = strcmp(arguments[0], "--version") == 0;
    if (invocation->wants_version || asks_for_help(arguments[0]))
        return WEIR_OK;
    WEIR_TRY(find_command(arguments[0], &invocation->command, err));
    return read_arguments(arguments + 1, invocation, err);
}

weir_status weir_invocation_load(const weir_invocation *invocation, weir_plan **plan,
                                 weir_error *err)
{
    weir_override overrides[WEIR_FLAG_COUNT];
    size_t count = 0;
    for (size_t i = 0; i < WEIR_FLAG_COUNT; i++) {
        const weir_flag *flag = &weir_flags[i];
        if (!flag->setting)
            continue;
        const char *given = invocation->flags[i];
        const char *text = given ? given : getenv(flag->variable);
        if (text && *text)
            overrides[count++] = (weir_override){
                .key = flag->setting, .text = text, .origin = given ? flag->name : flag->variable};
    }
    return weir_plan_load(invocation->operand, overrides, count, plan, err);
}
