/* The command compiles this file too, so it uses only the public interface. */
#include "core/library.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

enum {
    MAX_FORK_WAIT_SECONDS = 5,
};

/* fork() takes this lock too, so that a child does not inherit a half-loaded library. */
static pthread_mutex_t loading = PTHREAD_MUTEX_INITIALIZER;
static _Thread_local bool locked_for_fork;

/* The wait is limited, because it could otherwise be endless. Some libraries call pthread_atfork()
 * while they load, and in glibc before 2.36 that call waits for a fork() that has begun. */
static void before_fork(void)
{
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += MAX_FORK_WAIT_SECONDS;
    locked_for_fork = pthread_mutex_timedlock(&loading, &deadline) == 0;
}

static void in_parent(void)
{
    if (locked_for_fork)
        pthread_mutex_unlock(&loading);
}

static void in_child(void)
{
    in_parent();
    if (!locked_for_fork)
        pthread_mutex_init(&loading, NULL); /* the thread that held it does not exist here */
}

__attribute__((constructor)) static void guard_forks(void)
{
    pthread_atfork(before_fork, in_parent, in_child);
}

/* The length of "libfoo" in "libfoo.so.1". */
static int stem_length(const char *file)
{
    return (int)(strstr(file, ".so") - file);
}

/* A wheel has its own copy of each library, under a name that auditwheel chooses after the build.
 * auditwheel writes that name into the library's stub (see src/meson.build). So a wheel opens the
 * stub, and dlsym() finds the functions in the library that the stub links. */
static void *open_library(const char *file)
{
    char stub[256];
    snprintf(stub, sizeof stub, "$ORIGIN/../feedline/%.*s-stub.so", stem_length(file), file);
    void *handle = FDL_WHEEL ? dlopen(stub, RTLD_NOW | RTLD_LOCAL) : NULL;
    return handle ? handle : dlopen(file, RTLD_NOW | RTLD_LOCAL);
}

/* Debian names the package of libfoo.so.1 libfoo1. */
static fdl_status fail_to_load(const char *file, const char *purpose, fdl_error *error)
{
    const char *cause = dlerror();
    return fdl_fail(error, FDL_ERROR_SYSTEM,
                    "%s needs %s, which cannot be loaded (%s); install it, on Debian or Ubuntu "
                    "with `apt install %.*s%s`",
                    purpose, file, cause, stem_length(file), file, strrchr(file, '.') + 1);
}

static fdl_status load_locked(fdl_library *library, const char *purpose, fdl_error *error)
{
    void *handle = open_library(library->file);
    if (!handle)
        return fail_to_load(library->file, purpose, error);
    for (size_t i = 0; library->functions[i]; i++) {
        void *address = dlsym(handle, library->functions[i]);
        if (!address)
            return fail_to_load(library->file, purpose, error);
        memcpy((void **)library->addresses + i, &address, sizeof address);
    }
    if (library->init)
        FDL_TRY(library->init(error));
    library->loaded = true;
    return FDL_OK;
}

fdl_status fdl_library_load(fdl_library *library, const char *purpose, fdl_error *error)
{
    if (library->loaded)
        return FDL_OK;
    pthread_mutex_lock(&loading);
    const fdl_status status = library->loaded ? FDL_OK : load_locked(library, purpose, error);
    pthread_mutex_unlock(&loading);
    return status;
}

fdl_status fdl_fail_disabled(const char *feature, const char *purpose, fdl_error *error)
{
    return fdl_fail(error, FDL_ERROR_SYSTEM,
                    "%s needs a feature that this build of Feedline lacks; build it with the meson "
                    "option -D%s=enabled",
                    purpose, feature);
}
