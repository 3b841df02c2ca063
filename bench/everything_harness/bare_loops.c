#include <lmdb.h>
#include <string.h>

#include "loops.h"
#include "shard/format/checksum.h"

static volatile uint64_t checksum;

MDB_txn *open_lmdb(const char *path)
{
    MDB_env *lmdb = NULL;
    MDB_txn *transaction = NULL;
    if (mdb_env_create(&lmdb) != MDB_SUCCESS)
        return NULL;
    if (mdb_env_set_maxdbs(lmdb, 1) != MDB_SUCCESS ||
        mdb_env_open(lmdb, path, MDB_RDONLY | MDB_NOSUBDIR | MDB_NOLOCK, 0) != MDB_SUCCESS ||
        mdb_txn_begin(lmdb, NULL, MDB_RDONLY, &transaction) != MDB_SUCCESS)
        mdb_env_close(lmdb);
    return transaction;
}

void close_lmdb(MDB_txn *transaction)
{
    MDB_env *lmdb = mdb_txn_env(transaction);
    mdb_txn_abort(transaction);
    mdb_env_close(lmdb);
}

int get_records(MDB_txn *transaction, const int64_t *order, int64_t count, char *batch,
                int64_t batch_size)
{
    MDB_dbi keys = 0;
    int status = mdb_dbi_open(transaction, "records", MDB_INTEGERKEY, &keys);
    for (int64_t i = 0; status == MDB_SUCCESS && i < count; i++) {
        MDB_val key = {sizeof *order, (void *)&order[i]}, value = {0};
        status = mdb_get(transaction, keys, &key, &value);
        checksum = XXH3_64bits(value.mv_data, value.mv_size);
        if (batch && status == MDB_SUCCESS)
            memcpy(batch + (size_t)(i % batch_size) * value.mv_size, value.mv_data, value.mv_size);
    }
    return status;
}

void copy_windows(const uint16_t *file, int64_t length, const int64_t *order, int64_t count,
                  int32_t *tokens, int32_t *targets, int64_t batch_size)
{
    for (int64_t i = 0; i < count; i++) {
        const uint16_t *window = file + order[i] * length;
        const int64_t row = i % batch_size * length;
        for (int64_t at = 0; at < length; at++) {
            tokens[row + at] = window[at];
            targets[row + at] = window[at + 1];
        }
    }
}
