sources += files(
  'cell.c',
  'lines.c',
  'table_stats.c',
  'text.c',
)
libraries += cc.find_library('unistring', has_headers: 'unistr.h')
