sources += files(
  'cifar.c', 'datum.c', 'example.c', 'features.c', 'file_hash.c', 'file_queue.c', 'kept_hash.c',
  'kept_index.c', 'lens.c', 'lmdb.c', 'megatron.c', 'mindrecord.c', 'mindrecord_fields.c', 'npy.c',
  'pickle.c', 'protobuf.c', 'record_file.c', 'record_files.c', 'tar.c', 'tfrecord.c', 'tokens.c',
)
protoc = generator(
  find_program('protoc-c'),
  output: ['@BASENAME@.pb-c.c', '@BASENAME@.pb-c.h'],
  arguments: ['--proto_path=' + meson.current_source_dir(), '--c_out=@BUILD_DIR@', '@PLAINNAME@'],
)
sources += protoc.process('datum.proto', 'example.proto')
libraries += [dependency('libisal'), dependency('libprotobuf-c'), dependency('msgpack')]
