sources += files(
  'csv.c',
  'header.c',
  'layout.c',
  'row.c',
)
libraries += cc.find_library('csv', has_headers: 'csv.h')
