#include "cli/invocation.h"

extern const weir_command weir_command_run;
extern const weir_command weir_command_check;
extern const weir_command weir_command_explain;
extern const weir_command weir_command_schema_infer;
extern const weir_command weir_command_schema_check;
extern const weir_command weir_command_table_history;
extern const weir_command weir_command_table_compact;
extern const weir_command weir_command_table_vacuum;
extern const weir_command weir_command_dead_letters_list;
extern const weir_command weir_command_dead_letters_replay;
extern const weir_command weir_command_help;

const weir_command *const weir_commands[] = {
    // clang-format off
    &weir_command_run,
    &weir_command_check,
    &weir_command_explain,
    &weir_command_schema_infer,
    &weir_command_schema_check,
    &weir_command_table_history,
    &weir_command_table_compact,
    &weir_command_table_vacuum,
    &weir_command_dead_letters_list,
    &weir_command_dead_letters_replay,
    &weir_command_help,
    NULL,
    // clang-format on
};
