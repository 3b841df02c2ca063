sources += files(
  'cifar.c',
  'idx.c',
  'megatron.c',
  'npy.c',
  'pickle.c',
  'protobuf.c',
  'tar.c',
  'tokens.c',
  'unsupported.c',
)
libraries += [dependency('libisal'), dependency('libprotobuf-c')]
protoc = generator(
  find_program('protoc-c'),
  output: ['@BASENAME@.pb-c.c', '@BASENAME@.pb-c.h'],
  arguments: ['@EXTRA_ARGS@', '--c_out=@BUILD_DIR@', '@PLAINNAME@'],
)
subdir('arrow')
subdir('csv')
subdir('json')
subdir('lmdb')
subdir('mindrecord')
subdir('records')
subdir('text')
subdir('tfrecord')
