/* The command line, parsed. */
#pragma once

#include "config/load.h"

typedef enum {
    WEIR_COMMAND_RUN,
    WEIR_COMMAND_CHECK,
    WEIR_COMMAND_EXPLAIN,
    WEIR_COMMAND_HELP,
    WEIR_COMMAND_COUNT,
} weir_command_id;

typedef struct {
    const char *name;
    const char *operand;
    const char *help;
} weir_command;

typedef enum {
    WEIR_FLAG_ONCE,
    WEIR_FLAG_DRAIN,
    WEIR_FLAG_ACCEPT_LOSS,
    WEIR_FLAG_REPORT,
    WEIR_FLAG_STATE_DIR,
    WEIR_FLAG_HTTP,
    WEIR_FLAG_THREADS,
    WEIR_FLAG_MEMORY,
    WEIR_FLAG_MARKDOWN,
    WEIR_FLAG_COUNT,
} weir_flag_id;

typedef struct {
    const char *name;
    const char *operand;  /* NULL for a switch */
    const char *setting;  /* the job setting that it overrides, if any */
    const char *variable; /* which does the same, unless the flag is given */
    unsigned commands;    /* a bit for each weir_command_id that takes it */
    const char *help;
} weir_flag;

extern const weir_command weir_commands[WEIR_COMMAND_COUNT];
extern const weir_flag weir_flags[WEIR_FLAG_COUNT];

static inline bool weir_command_takes(weir_command_id command, const weir_flag *flag)
{
    return (flag->commands & 1U << command) != 0;
}

/* It borrows the arguments. `weir run --help` is parsed as `weir help run`. */
typedef struct {
    weir_command_id command;
    bool wants_version;
    const char *operand;
    const char *flags[WEIR_FLAG_COUNT]; /* each one's value; "" for a switch; NULL if absent */
} weir_invocation;

/* `arguments` are those after the program's name, and end with NULL. */
weir_status weir_invocation_parse(char **arguments, weir_invocation *invocation, weir_error *err);
/* Loads the pipeline file, under the flags and the environment. */
weir_status weir_invocation_load(const weir_invocation *invocation, weir_plan **plan,
                                 weir_error *err);
