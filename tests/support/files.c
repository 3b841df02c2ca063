#include "support/files.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "support/folders.h"
#include "support/suite.h"

static char scratch[] = "/tmp/feedline-test-XXXXXX";

static void remove_scratch(void)
{
    remove_tree(scratch);
}

void enter_scratch_folder(void)
{
    ck_assert(mkdtemp(scratch) && chdir(scratch) == 0);
    atexit(remove_scratch);
}

void put_bytes(const char *path, const void *bytes, size_t size)
{
    for (const char *slash = path; (slash = strchr(slash + 1, '/'));) {
        char folder[PATH_MAX];
        snprintf(folder, sizeof folder, "%.*s", (int)(slash - path), path);
        mkdir(folder, 0777);
    }
    FILE *file = fopen(path, "we");
    if (!file || fwrite(bytes, 1, size, file) != size || fclose(file) != 0)
        ck_abort_msg("cannot write %s", path);
}

void put_file(const char *path, const char *text)
{
    put_bytes(path, text, strlen(text));
}
