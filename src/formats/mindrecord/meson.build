sources += files(
  'fields.c',
  'mindrecord.c',
)
libraries += dependency('msgpack')
