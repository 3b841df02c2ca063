/* Parses and formats numbers as users type them, independently of the program's locale. */
#ifndef FDL_CORE_NUMBER_H
#define FDL_CORE_NUMBER_H

#include <stdbool.h>
#include <stdint.h>

/* strtod() in the C locale. */
double fdl_strtod(const char *text, char **end);

/* Parses a finite decimal number. Underscores between digits are allowed. */
bool fdl_parse_float(const char *text, double *number);

/* The same for an integer, which may also be written as 1e6 or 224.0. */
bool fdl_parse_int(const char *text, int64_t *number);
bool fdl_parse_unsigned(const char *text, uint64_t *number);

/* A formatted number. fdl_parse_float() reads it back exactly. */
typedef struct fdl_number_text {
    char text[32];
} fdl_number_text;

fdl_number_text fdl_format_float(double number);

#endif
