/* Defines the function that the linker's option --wrap=NAME puts in the place of NAME. */
#ifndef FDL_TESTS_WRAP_H
#define FDL_TESTS_WRAP_H

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define WRAP(type, name, parameters) \
    type __real_##name parameters;   \
    type __wrap_##name parameters;   \
    type __wrap_##name parameters
/* NOLINTEND(bugprone-macro-parentheses) */

#endif
