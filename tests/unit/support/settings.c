#include "tests/unit/support/settings.h"

#include "config/syntax.h"
#include "tests/unit/support/check.h"

const weir_node *settings_from(const char *yaml, weir_arena *arena)
{
    weir_error err;
    weir_node *root = NULL;
    expect_ok(weir_syntax_parse("dir/job.yaml", weir_text_bytes(yaml), arena, &root, &err), &err);
    return root;
}
