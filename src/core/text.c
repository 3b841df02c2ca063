#include "core/text.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void fdl_text_set(fdl_text *text, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text->chars, sizeof text->chars, format, arguments);
    va_end(arguments);
}

void fdl_text_append(fdl_text *text, const char *format, ...)
{
    const size_t used = strlen(text->chars);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text->chars + used, sizeof text->chars - used, format, arguments);
    va_end(arguments);
}

fdl_text fdl_text_read(const char *path)
{
    fdl_text text = {""};
    FILE *file = fopen(path, "re");
    if (file) {
        text.chars[fread(text.chars, 1, sizeof text.chars - 1, file)] = '\0';
        fclose(file);
    }
    return text;
}
