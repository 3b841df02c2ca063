#include "shard/format/checksum.h"

#include <jansson.h>
#include <stdlib.h>
#include <string.h>

#include "core/base.h"
#include "core/error.h"
#include "io/file.h"
#include "io/json.h"

enum {
    PIECE_SIZE = 128 << 10, /* small enough to still be in the CPU cache when it is hashed */
};

static fdl_status hash_pieces(const fdl_file *file, char *piece, XXH3_state_t *state,
                              uint64_t *checksum, fdl_error *error)
{
    XXH3_64bits_reset(state);
    for (size_t done = 0; done < file->size; done += PIECE_SIZE) {
        const size_t size = FDL_MIN(file->size - done, PIECE_SIZE);
        FDL_TRY(fdl_file_read(file, piece, size, error));
        XXH3_64bits_update(state, piece, size);
    }
    *checksum = XXH3_64bits_digest(state);
    return FDL_OK;
}

fdl_status fdl_checksum_file(const char *path, uint64_t *checksum, int64_t *size, fdl_error *error)
{
    fdl_file file;
    FDL_TRY(fdl_file_open(&file, path, error));
    *size = (int64_t)file.size;
    char *piece = malloc(PIECE_SIZE);
    XXH3_state_t *state = XXH3_createState();
    const fdl_status status =
        piece && state ? hash_pieces(&file, piece, state, checksum, error) : fdl_fail_memory(error);
    XXH3_freeState(state);
    free(piece);
    fdl_file_close(&file);
    return status;
}

bool fdl_checksum_json(const json_t *json, uint64_t *checksum)
{
    char *text = fdl_json_dump(json, JSON_COMPACT | JSON_SORT_KEYS);
    if (!text)
        return false;
    *checksum = XXH3_64bits(text, strlen(text));
    free(text);
    return true;
}
