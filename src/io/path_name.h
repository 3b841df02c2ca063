/* What the text of a path or URL says, without a look at any disk or server. */
#ifndef FDL_IO_PATH_NAME_H
#define FDL_IO_PATH_NAME_H

#include <stdbool.h>

#define FDL_MAX_PATHS 1000000 /* the most files that one parameter may stand for */

/* Returns the part after the last slash. */
const char *fdl_path_name(const char *path);

/* Whether the whole text is the ending of a compressed file, such as ".gz". */
bool fdl_path_is_compressor_ending(const char *text);

/* Whether the name has one of the endings, in any letter case. A compression ending or a shard
 * number may follow, as in `a.tar.gz` and `a.tfrecord-00001-of-00004`. */
bool fdl_path_has_ending(const char *path, const char *const *endings);

#endif
