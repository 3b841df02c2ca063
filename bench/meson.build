executable('decode_floor', 'decode_floor.c', dependencies: internal)
executable('shard_reads', 'shard_reads.c', dependencies: internal)
