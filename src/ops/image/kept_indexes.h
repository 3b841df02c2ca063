/* Seek indexes that are kept on disk, for JPEGs that come without one. They are keyed by the file's
 * content, so all ranks and runs of a user share them.
 *
 * What is kept for a file depends on its header:
 *
 * - For a baseline JPEG, its index.
 * - For a JPEG that has to be recoded, such as a progressive one, its baseline copy. The copy then
 *   takes the file's place, and gets an index like any other file.
 * - An empty value, if the file turned out to have neither.
 *
 * Losing an entry only costs time. A NULL map keeps nothing. */
#ifndef FDL_OPS_IMAGE_KEPT_INDEXES_H
#define FDL_OPS_IMAGE_KEPT_INDEXES_H

#include "core/sample.h"
#include "image/codecs/decode.h"
#include "io/disk_map.h"

/* NULL if there is no place for the map. */
fdl_disk_map *fdl_kept_open(void);

typedef enum fdl_kept_state {
    FDL_INDEX_UNKNOWN, /* the header allows an index, but nobody has read the scan yet */
    FDL_INDEX_KNOWN,
    FDL_NO_INDEX, /* libjpeg-turbo, or another format's codec, must decode the file */
} fdl_kept_state;

/* What is known about one file. Its memory lies in the arena that it was found with. */
typedef struct fdl_kept {
    fdl_kept_state state;
    fdl_bytes file; /* the original, or its baseline copy */
    fdl_bytes index;
    XXH128_hash_t key; /* of `file` */
    bool recoded;      /* the copy was made just now */
    bool built;        /* the CPU built the index just now */
} fdl_kept;

/* What may be made for a file, if it is not kept yet. */
typedef enum fdl_kept_effort {
    FDL_MAKE_NOTHING,
    FDL_MAKE_INDEX,
    FDL_MAKE_COPY_TOO,
} fdl_kept_effort;

/* The decoder must have read the header of `file`. It is left with the header of `kept->file`. A
 * file is recoded only if the map has space for the copy. */
fdl_status fdl_kept_find(fdl_disk_map *map, fdl_decoder *decoder, fdl_bytes file,
                         fdl_arena *scratch, fdl_kept *kept, fdl_error *error);

/* If the index is unknown, builds it on the CPU and keeps the outcome. */
fdl_status fdl_kept_build(fdl_disk_map *map, fdl_decoder *decoder, fdl_arena *scratch,
                          fdl_kept *kept, fdl_error *error);

/* Finds the index of a file that the CPU is about to decode, with the decoder as for
 * fdl_kept_find(). Nothing is made that the map could not keep. */
fdl_status fdl_kept_for_host(fdl_disk_map *map, fdl_decoder *decoder, fdl_bytes file,
                             fdl_kept_effort effort, fdl_arena *scratch, fdl_kept *kept,
                             fdl_error *error);

/* Gives a column's file, which has no sidecars, its index. The file may become its baseline copy.
 * `*decoder` starts as NULL, and the caller frees it. */
fdl_status fdl_kept_attach(fdl_decoder **decoder, fdl_sample *sample, int column, fdl_error *error);

#endif
