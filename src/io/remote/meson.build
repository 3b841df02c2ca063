sources += files(
  'aws_config.c',
  'blocks.c',
  'client.c',
  'download.c',
  'listing.c',
  'object.c',
  'pump.c',
  'request.c',
  's3.c',
  's3_refusal.c',
  'url.c',
)
libraries += [dependency('libcurl', version: '>=7.87'), dependency('expat')]
