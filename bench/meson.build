executable('decode_floor', 'decode_floor.c', dependencies: internal)
executable('shard_reads', 'shard_reads.c', dependencies: internal)
spend = shared_library('spend', 'spend.c')
executable('trainer', 'trainer.c', link_with: spend, dependencies: feedline)
