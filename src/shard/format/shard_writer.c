#include "shard/format/shard_writer.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <lmdb.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "core/base.h"
#include "core/error.h"
#include "shard/format/checksum.h"

enum {
    BLOCK_SIZE = 1 << 20,
    MAX_TABLE_SIZE = 64 << 20, /* the table is held in memory until the shard is finished */
    TREE_PAGES = 64,           /* more pages than one mdb_put() can add to the tree */
};

static fdl_status fail_lmdb(int code, fdl_error *error)
{
    return fdl_fail(error, FDL_ERROR_SYSTEM, "cannot write it: %s", mdb_strerror(code));
}

static int descriptor_of(MDB_env *lmdb)
{
    int descriptor = -1;
    mdb_env_get_fd(lmdb, &descriptor);
    return descriptor;
}

static size_t page_size_of(MDB_env *lmdb)
{
    MDB_stat tree;
    mdb_env_stat(lmdb, &tree);
    return tree.ms_psize;
}

static int grow_map(MDB_env *lmdb, size_t size)
{
    MDB_envinfo info;
    mdb_env_info(lmdb, &info);
    const size_t page_size = page_size_of(lmdb);
    const size_t needed = (info.me_last_pgno + size / page_size + TREE_PAGES) * page_size;
    return needed > info.me_mapsize ? mdb_env_set_mapsize(lmdb, 2 * needed) : MDB_SUCCESS;
}

/* A value is padded with zeros to at least one page. LMDB then stores it in overflow pages, which
 * never move. */
static int put_value(MDB_env *lmdb, MDB_val *key, const fdl_blob *bytes)
{
    MDB_val value = {FDL_MAX(bytes->size, page_size_of(lmdb))};
    MDB_txn *transaction = NULL;
    MDB_dbi database = 0;
    int code = grow_map(lmdb, value.mv_size);
    if (code || (code = mdb_txn_begin(lmdb, NULL, 0, &transaction)))
        return code;
    if ((code = mdb_dbi_open(transaction, NULL, 0, &database)) ||
        (code = mdb_put(transaction, database, key, &value, MDB_APPEND | MDB_RESERVE))) {
        mdb_txn_abort(transaction);
        return code;
    }
    memset(mempcpy(value.mv_data, bytes->data, bytes->size), 0, value.mv_size - bytes->size);
    return mdb_txn_commit(transaction);
}

/* Finds a value's offset in the file. LMDB does not reveal where its mapping starts, but the
 * value's first page begins with its page number. */
static int find_value(MDB_env *lmdb, MDB_val *key, int64_t *offset)
{
    MDB_val value;
    MDB_txn *transaction = NULL;
    MDB_dbi database = 0;
    int code = mdb_txn_begin(lmdb, NULL, MDB_RDONLY, &transaction);
    if (code)
        return code;
    if (!(code = mdb_dbi_open(transaction, NULL, 0, &database)) &&
        !(code = mdb_get(transaction, database, key, &value))) {
        const size_t page_size = page_size_of(lmdb), within = (uintptr_t)value.mv_data % page_size;
        size_t page = 0;
        memcpy(&page, (char *)value.mv_data - within, sizeof page);
        *offset = (int64_t)(page * page_size + within);
    }
    mdb_txn_abort(transaction);
    return code;
}

/* LMDB reports every short write as an I/O error. This function looks for the real cause. */
static int explain_short_write(int descriptor, size_t size)
{
    struct statvfs disk;
    if (fstatvfs(descriptor, &disk) == 0 && disk.f_bavail * disk.f_frsize <= size)
        return ENOSPC;
    struct rlimit limit;
    struct stat file;
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && fstat(descriptor, &file) == 0 &&
        (rlim_t)file.st_size >= limit.rlim_cur)
        return EFBIG;
    return EIO;
}

static fdl_status store(MDB_env *lmdb, const char *name, const fdl_blob *bytes, int64_t *offset,
                        fdl_error *error)
{
    MDB_val key = {strlen(name), (void *)name};
    int code = put_value(lmdb, &key, bytes);
    if (code == EIO)
        code = explain_short_write(descriptor_of(lmdb), bytes->size);
    if (code || (code = find_value(lmdb, &key, offset)))
        return fail_lmdb(code, error);
    return FDL_OK;
}

static fdl_row *row_at(const fdl_shard_writer *self, int64_t number)
{
    return (fdl_row *)(self->rows.data + (size_t)number * self->layout->row_size);
}

static fdl_status store_block(fdl_shard_writer *self, fdl_error *error)
{
    char name[32];
    int64_t offset = 0;
    snprintf(name, sizeof name, "block-%08" PRIx32, self->block_count++);
    FDL_TRY(store(self->lmdb, name, &self->block, &offset, error));
    /* Start writing this block to the disk while the next block is being built. */
    sync_file_range(descriptor_of(self->lmdb), offset, 0, SYNC_FILE_RANGE_WRITE);
    for (; self->stored_records < self->records; self->stored_records++)
        row_at(self, self->stored_records)->payload_offset += (uint64_t)offset;
    self->block.size = 0;
    return FDL_OK;
}

fdl_status fdl_shard_writer_begin(fdl_shard_writer *writer, const fdl_layout *layout,
                                  const char *path, fdl_error *error)
{
    *writer = (fdl_shard_writer){layout, path, NULL, writer->rows, writer->text, writer->block};
    writer->rows.size = writer->text.size = writer->block.size = 0;
    const unsigned flags = MDB_NOSUBDIR | MDB_NOLOCK | MDB_NOSYNC | MDB_NORDAHEAD;
    int code = mdb_env_create(&writer->lmdb);
    if (code || (code = mdb_env_open(writer->lmdb, path, flags, 0666)))
        return fail_lmdb(code, error);
    fcntl(descriptor_of(writer->lmdb), F_SETFD, FD_CLOEXEC);
    return FDL_OK;
}

bool fdl_shard_writer_fits(const fdl_shard_writer *writer, const size_t sizes[FDL_PART_COUNT],
                           size_t shard_size)
{
    const size_t in_table = writer->layout->row_size + sizes[FDL_PART_TEXT];
    return writer->size + in_table + sizes[FDL_PART_PAYLOAD] <= shard_size &&
           writer->rows.size + writer->text.size + in_table <= MAX_TABLE_SIZE;
}

fdl_status fdl_shard_writer_add(fdl_shard_writer *writer, const fdl_tensor *values,
                                const fdl_tensor *seek_indexes, const size_t sizes[FDL_PART_COUNT],
                                fdl_error *error)
{
    const size_t row_size = writer->layout->row_size;
    fdl_row *row = fdl_blob_extend(&writer->rows, row_size);
    char *text = fdl_blob_extend(&writer->text, sizes[FDL_PART_TEXT]);
    const size_t padded_size = FDL_ROUND_UP(sizes[FDL_PART_PAYLOAD], FDL_PART_ALIGNMENT);
    char *payload = fdl_blob_extend(&writer->block, padded_size);
    if (!row || !text || !payload)
        return fdl_fail_memory(error);

    memset(row, 0, row_size);
    memset(payload + sizes[FDL_PART_PAYLOAD], 0, padded_size - sizes[FDL_PART_PAYLOAD]);
    fdl_record_encode(writer->layout, values, (char *[]){(char *)(row + 1), text, payload},
                      row->hash);
    fdl_seek_indexes_encode(seek_indexes, payload + sizes[FDL_PART_PAYLOAD] -
                                              fdl_seek_indexes_size(seek_indexes));
    row->payload_checksum = XXH3_64bits(payload, sizes[FDL_PART_PAYLOAD]);
    row->payload_offset = (uint64_t)(payload - writer->block.data);
    row->payload_size = (uint32_t)sizes[FDL_PART_PAYLOAD];
    row->text_offset = (uint64_t)(text - writer->text.data);
    row->text_size = (uint32_t)sizes[FDL_PART_TEXT];
    writer->records++;
    writer->size += row_size + row->text_size + padded_size;
    return writer->block.size >= BLOCK_SIZE ? store_block(writer, error) : FDL_OK;
}

/* Appends the text to the rows, and computes the shard's id and the rows' checksums. */
static fdl_status finish_table(fdl_shard_writer *self, uint64_t *id, fdl_error *error)
{
    const size_t rows_size = self->rows.size;
    char *text = fdl_blob_extend(&self->rows, self->text.size);
    if (!text)
        return fdl_fail_memory(error);
    memcpy(text, self->text.data, self->text.size);
    for (int64_t i = 0; i < self->records; i++)
        row_at(self, i)->text_offset += rows_size;

    *id = XXH3_64bits(self->rows.data, self->rows.size);
    for (int64_t i = 0; i < self->records; i++) {
        fdl_row *row = row_at(self, i);
        row->checksum = fdl_row_checksum(row, self->layout->row_size,
                                         self->rows.data + row->text_offset, *id, i);
    }
    return FDL_OK;
}

fdl_status fdl_shard_writer_finish(fdl_shard_writer *writer, fdl_shard *shard, fdl_error *error)
{
    if (writer->block.size > 0)
        FDL_TRY(store_block(writer, error));
    FDL_TRY(finish_table(writer, &shard->id, error));
    FDL_TRY(store(writer->lmdb, "table", &writer->rows, &shard->table_offset, error));
    shard->table_size = (int64_t)writer->rows.size;
    shard->info.records = writer->records;

    sync_file_range(descriptor_of(writer->lmdb), 0, 0, SYNC_FILE_RANGE_WRITE);
    FDL_TRY(fdl_checksum_file(writer->path, &shard->checksum, &shard->info.size, error));
    const int code = mdb_env_sync(writer->lmdb, true);
    mdb_env_close(writer->lmdb);
    writer->lmdb = NULL;
    return code ? fail_lmdb(code, error) : FDL_OK;
}

void fdl_shard_writer_free(fdl_shard_writer *writer)
{
    mdb_env_close(writer->lmdb);
    fdl_blob_free(&writer->rows);
    fdl_blob_free(&writer->text);
    fdl_blob_free(&writer->block);
}
