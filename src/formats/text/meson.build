sources += files(
  'cell.c',
  'decimal.c',
  'encoding.c',
  'lines.c',
  'table_scan.c',
  'table_stats.c',
  'text.c',
  'utf8.c',
)
libraries += cc.find_library('unistring', has_headers: 'unistr.h')
