sources += files(
  'example.c', 'kept_index.c', 'lens.c', 'protobuf.c', 'record_file.c', 'record_files.c', 'tar.c',
  'tfrecord.c',
)
protoc = generator(
  find_program('protoc-c'),
  output: ['@BASENAME@.pb-c.c', '@BASENAME@.pb-c.h'],
  arguments: ['--proto_path=' + meson.current_source_dir(), '--c_out=@BUILD_DIR@', '@PLAINNAME@'],
)
sources += protoc.process('example.proto')
libraries += [dependency('libisal'), dependency('libprotobuf-c')]
