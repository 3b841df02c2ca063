sources += files(
  'announcer.c', 'category.c', 'checksum.c', 'dedup.c', 'duplicates.c', 'manifest_join.c',
  'manifest_read.c', 'manifest_write.c', 'mixture.c', 'open_shards.c', 'order.c', 'partition.c',
  'peek.c', 'permutation.c', 'reader.c', 'record.c', 'remote_shards.c', 'router.c', 'sample.c',
  'shard_cache.c', 'shard_copies.c', 'shard_writer.c', 'shuffle.c', 'split.c', 'staging.c',
  'subset.c',
)
libraries += [dependency('lmdb'), dependency('jansson', include_type: 'system')]
