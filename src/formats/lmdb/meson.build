sources += files(
  'datum.c',
  'lmdb.c',
)
sources += protoc.process('datum.proto', extra_args: '--proto_path=' + meson.current_source_dir())
