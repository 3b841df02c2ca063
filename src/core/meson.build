sources += files(
  'arena.c', 'blob.c', 'cgroup.c', 'cpu.c', 'data_hash.c', 'environment.c', 'error.c', 'fork.c',
  'launcher.c', 'log.c', 'memory.c', 'name_index.c', 'number.c', 'operator.c', 'pages.c', 'pool.c',
  'process.c', 'random.c', 'ranks.c', 'sample.c', 'schema.c', 'srun.c', 'suggest.c', 'tensor.c',
  'text.c', 'thread.c', 'value.c', 'words.c',
)
libraries += dependency('libxxhash')
cc.has_header('Random123/philox.h', required: true)
