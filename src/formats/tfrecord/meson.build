sources += files(
  'example.c',
  'features.c',
  'tfrecord.c',
)
sources += protoc.process('example.proto', extra_args: '--proto_path=' + meson.current_source_dir())
