executable('decode_floor', 'decode_floor.c', dependencies: internal)
executable('shard_reads', 'shard_reads.c', dependencies: internal)
spend = shared_library('spend', 'spend.c')
executable('trainer', 'trainer.c', link_with: spend, dependencies: feedline)
executable('host_cost', 'host_cost.c', dependencies: feedline)
shared_module(
  'idle_device', 'idle_device.c',
  dependencies: [internal.partial_dependency(compile_args: true, includes: true),
                 dependency('OpenCL', include_type: 'system')],
)
subdir('contention')
subdir('table')
subdir('everything_harness')
