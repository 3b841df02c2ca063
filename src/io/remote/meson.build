sources += files(
  'aws_config.c',
  'blocks.c',
  'client.c',
  'disabled.c',
  'download.c',
  'object.c',
  's3.c',
  's3_error.c',
  'url.c',
)
if features['http']
  sources += files('libcurl.c', 'listing.c', 'event_loop.c', 'request.c', 'url_parse.c')
endif
