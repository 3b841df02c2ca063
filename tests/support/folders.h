/* Counting and removing what is in a folder. It needs no Check, so any program can link it. */
#ifndef FDL_TESTS_FOLDERS_H
#define FDL_TESTS_FOLDERS_H

/* Without "." and "..". A missing folder has none. */
int count_entries(const char *path);

void remove_tree(const char *path);

#endif
