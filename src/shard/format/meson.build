sources += files(
  'checksum.c',
  'manifest_join.c',
  'manifest_read.c',
  'manifest_write.c',
  'open_shards.c',
  'prefetcher.c',
  'read_many.c',
  'reader.c',
  'record.c',
  'remote_shards.c',
  'shard_cache.c',
  'shard_copies.c',
  'shard_writer.c',
  'staging.c',
)
libraries += dependency('lmdb')
