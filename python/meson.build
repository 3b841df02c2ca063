# pip builds for its own Python, and the tests use the system's.
python = import('python').find_installation(get_option('wheel') ? 'python3' : '/usr/bin/python3')
cc.has_header('dlpack/dlpack.h', required: true)
native_sources = files(
  'native/batch.c', 'native/builder.c', 'native/callback.c', 'native/chunk.c',
  'native/drop_watch.c',
  'native/iterator.c', 'native/module.c', 'native/report.c', 'native/strings.c', 'native/table.c',
  'native/text.c', 'native/values.c', 'native/writer.c',
)
generator = files('generate.py')
subdir('feedline')
