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

bool weir_json_lists(const json_t *array, const char *text)
{
    for (size_t i = 0; i < json_array_size(array); i++) {
        const char *item = json_string_value(json_array_get(array, i));
        if (item && strcmp(item, text) == 0)
            return true;
    }
    return false;
}
