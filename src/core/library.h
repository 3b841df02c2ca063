/* Shared libraries that are loaded when they are first needed, so that a program pays only for the
 * formats that it reads.
 *
 * To add a library, give it a line in `optional_libraries` of src/meson.build, and declare it:
 *
 *     #define LIBFOO_FUNCTIONS(F) F(foo_open) F(foo_close)
 *     FDL_LIBRARY(fdl_libfoo, FDL_LIBFOO_FILE, LIBFOO_FUNCTIONS);
 *
 * Once FDL_LOAD(fdl_libfoo, ...) has succeeded, call `fdl_libfoo.foo_open(...)`. Each function has
 * the type that the library's own header gives it. A direct call to foo_open() does not link.
 *
 * If the meson feature `foo` is off, FDL_WITH_FOO is 0 and the library's header may be absent.
 * Leave out the code that uses the library, and call fdl_fail_disabled() in its place. */
#ifndef FDL_CORE_LIBRARY_H
#define FDL_CORE_LIBRARY_H

#include <feedline/status.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>

#include "optional_libraries.h" /* written by src/meson.build */

typedef struct fdl_library {
    const char *file;             /* the soname of the version that Feedline was built with */
    const char *const *functions; /* their names, ending with NULL */
    void *addresses;              /* receives one pointer for each function */
    fdl_status (*init)(fdl_error *error); /* optional; runs before any other use of the library */
    atomic_bool loaded;
} fdl_library;

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define FDL_FUNCTION_POINTER(function) __typeof__(function) *function;
#define FDL_FUNCTION_NAME(function) #function,

/* Defines `name`, a struct of function pointers. `.init = function` may follow the last argument.
 * The definitions are weak, so this may stand in a header: the linker keeps only one copy. */
#define FDL_LIBRARY(name, soname, ...) FDL_DEFINE_LIBRARY(name, soname, __VA_ARGS__, )
#define FDL_DEFINE_LIBRARY(name, soname, FUNCTIONS, ...) \
    __attribute__((weak)) struct name##_functions {      \
        FUNCTIONS(FDL_FUNCTION_POINTER)                  \
    } name;                                              \
    __attribute__((weak)) fdl_library name##_library = { \
        soname, (const char *const[]){FUNCTIONS(FDL_FUNCTION_NAME) NULL}, &name, __VA_ARGS__}
/* NOLINTEND(bugprone-macro-parentheses) */

/* Loads the library unless it is loaded already, and never unloads it. Any thread may call this,
 * also while another thread forks. `purpose` begins the error message, as in "decoding a TIFF". A
 * failure is FDL_ERROR_SYSTEM, so `on_error` does not take it for a bad sample. */
#define FDL_LOAD(name, purpose, error) fdl_library_load(&name##_library, purpose, error)
fdl_status fdl_library_load(fdl_library *library, const char *purpose, fdl_error *error);

/* The error of a meson feature that was off in this build. It is FDL_ERROR_SYSTEM too. */
fdl_status fdl_fail_disabled(const char *feature, const char *purpose, fdl_error *error);

#endif
