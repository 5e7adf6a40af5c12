#include "core/json.h"

static int append_text(const char *text, size_t size, void *out)
{
    weir_buffer_append(out, text, size);
    return 0;
}

void weir_json_dump(const json_t *value, weir_buffer *out)
{
    json_dump_callback(value, append_text, out, JSON_COMPACT | JSON_ENCODE_ANY);
}
