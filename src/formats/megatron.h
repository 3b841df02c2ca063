/* Megatron's indexed datasets. PREFIX.bin is a flat file of tokens. PREFIX.idx gives the tokens'
 * type and each sequence's offset. fairseq and NeMo write the same pair of files. */
#ifndef FDL_FORMATS_MEGATRON_H
#define FDL_FORMATS_MEGATRON_H

#include "formats/records/record_file.h"
#include "io/folder.h"

#define FDL_MEGATRON_MAGIC "MMIDIDX\0\0"

typedef struct fdl_megatron_index {
    const char *type;   /* of a token, such as "int32"; NULL if there is no index */
    int64_t token_size; /* in bytes */
    int64_t data_size;  /* the size that the .bin file must have, or -1 if unknown */
} fdl_megatron_index;

/* Reads the .idx file beside a local or remote .bin file. A missing .idx file is not an error.
 * Error messages omit the path. */
fdl_status fdl_megatron_read_index(const fdl_record_file *data, fdl_megatron_index *index,
                                   fdl_error *error);

/* Replaces each PREFIX.idx and each bare PREFIX with PREFIX.bin, unless that is already listed. */
fdl_status fdl_megatron_choose_files(fdl_names *paths, fdl_error *error);

/* Whether this local path is not a file itself, but the PREFIX of a .bin and an .idx file. */
bool fdl_megatron_is_prefix(const char *path);

#endif
