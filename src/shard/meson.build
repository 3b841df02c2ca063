# Choosing and ordering records.
sources += files(
  'category.c', 'dedup.c', 'duplicates.c', 'mixture.c', 'order.c', 'partition.c', 'peek.c', 'permutation.c', 'router.c', 'sample.c',
  'shuffle.c', 'split.c', 'subset.c',
)

# The format.
sources += files(
  'announcer.c', 'checksum.c', 'manifest_join.c', 'manifest_read.c', 'manifest_write.c',
  'open_shards.c', 'reader.c', 'record.c', 'remote_shards.c', 'shard_cache.c', 'shard_copies.c',
  'shard_writer.c', 'staging.c',
)
libraries += [dependency('lmdb'), dependency('jansson', include_type: 'system')]
