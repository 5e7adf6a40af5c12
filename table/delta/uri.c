#include "table/delta/uri.h"

#include <ctype.h>
#include <stdlib.h>

#define LETTERS_AND_DIGITS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"

void weir_uri_escape(const char *key, weir_buffer *out)
{
    for (; *key; key++) {
        if (strchr(LETTERS_AND_DIGITS "-._~/=", *key))
            weir_buffer_append_byte(out, (uint8_t)*key);
        else
            weir_buffer_printf(out, "%%%02X", (uint8_t)*key);
    }
}

void weir_uri_unescape(const char *path, weir_buffer *out)
{
    for (; *path; path++) {
        uint8_t byte = (uint8_t)*path;
        if (byte == '%' && isxdigit((uint8_t)path[1]) && isxdigit((uint8_t)path[2])) {
            byte = (uint8_t)strtol((char[]){path[1], path[2], 0}, NULL, 16);
            path += 2;
        }
        weir_buffer_append_byte(out, byte);
    }
}

bool weir_uri_is_absolute(const char *path)
{
    return path[0] == '/' || path[strspn(path, LETTERS_AND_DIGITS "+-.")] == ':';
}
