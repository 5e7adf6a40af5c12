#include "core/machine.h"

#include "core/alloc.h"
#include "core/file.h"

#include <sched.h>
#include <unistd.h>

static bool read_small_file(const char *path, weir_buffer *text)
{
    weir_error ignored;
    text->size = 0;
    return weir_file_read(path, 1 << 16, text, &ignored) == WEIR_OK;
}

/* "LIMIT" or "LIMIT PERIOD", where a limit of "max" is none. */
static int64_t tighten(int64_t limit, const char *text)
{
    char *rest;
    int64_t amount = strtoll(text, &rest, 10);
    int64_t period = strtoll(rest, NULL, 10);
    if (amount <= 0)
        return limit;
    return WEIR_MIN(limit, period > 0 ? (amount + period - 1) / period : amount);
}

/* The tightest value of a cgroup v2 file, from this process's group up to the root. */
static int64_t within_cgroup(int64_t limit, const char *file)
{
    weir_buffer text = {0};
    const char *line = read_small_file("/proc/self/cgroup", &text)
                           ? strstr(weir_buffer_text(&text), "0::/")
                           : NULL;
    const char *own = line ? line + strlen("0::") : "/";
    char *group = weir_format("%.*s/", (int)strcspn(own, "\n"), own);
    for (char *slash; (slash = strrchr(group, '/'));) {
        *slash = 0;
        char *path = weir_format("/sys/fs/cgroup%s/%s", group, file);
        if (read_small_file(path, &text))
            limit = tighten(limit, weir_buffer_text(&text));
        free(path);
    }
    free(group);
    weir_buffer_release(&text);
    return limit;
}

int64_t weir_machine_cores(void)
{
    cpu_set_t allowed;
    bool known = sched_getaffinity(0, sizeof allowed, &allowed) == 0;
    return within_cgroup(known ? CPU_COUNT(&allowed) : sysconf(_SC_NPROCESSORS_ONLN), "cpu.max");
}

int64_t weir_machine_memory(void)
{
    return within_cgroup((int64_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE), "memory.max");
}
