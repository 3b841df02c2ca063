#include "formats/records/cached_hash.h"

#include "core/error.h"
#include "io/disk_cache.h"

typedef struct entry_content {
    uint64_t hash, checksum;
} entry_content;

typedef struct hash_job {
    fdl_hasher hasher;
    const void *context;
    bool has_run;
    fdl_status status; /* of the hasher */
    uint64_t *hash;
    fdl_error *error;
} hash_job;

static uint64_t checksum_of(uint64_t hash)
{
    return XXH3_64bits(&hash, sizeof hash);
}

static fdl_status make_entry(void *context, int descriptor, fdl_error *cache_error)
{
    hash_job *job = context;
    job->has_run = true;
    FDL_TRY(job->status = job->hasher(job->context, job->hash, job->error));
    const entry_content content = {*job->hash, checksum_of(*job->hash)};
    return fdl_write_all(descriptor, &content, sizeof content, cache_error);
}

fdl_status fdl_cached_hash(XXH128_hash_t key, fdl_hasher hasher, const void *context,
                           uint64_t *hash, fdl_error *error)
{
    hash_job job = {hasher, context, .hash = hash, .error = error};
    fdl_disk_cache cache;
    fdl_file cached;
    if (fdl_disk_cache_open_indexes(&cache, NULL) == FDL_OK &&
        fdl_disk_cache_get(&cache, &(fdl_cache_entry){key, make_entry, &job}, &cached, NULL) ==
            FDL_OK) {
        entry_content content;
        const bool is_valid =
            fdl_read_at(cached.descriptor, 0, &content, sizeof content, NULL) == FDL_OK &&
            content.checksum == checksum_of(content.hash);
        fdl_file_close(&cached);
        if (is_valid) {
            *hash = content.hash;
            return FDL_OK;
        }
        fdl_disk_cache_drop(&cache, key);
    }
    return job.has_run ? job.status : hasher(context, hash, error);
}
