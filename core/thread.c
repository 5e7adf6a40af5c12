#include "core/thread.h"

#include "core/log.h"

#include <errno.h>
#include <signal.h>
#include <unistd.h>

void weir_thread_start(pthread_t *thread, const char *name, void *(*run)(void *), void *argument)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    errno = pthread_create(thread, NULL, run, argument);
    if (errno) {
        weir_error err;
        weir_fail_errno(&err, "cannot start a thread");
        weir_log_error("%s", err.message);
        _exit(1);
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_setname_np(*thread, name);
}
