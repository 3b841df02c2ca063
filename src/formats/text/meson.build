sources += files(
  'cell.c',
  'lines.c',
  'survey.c',
  'text.c',
)
libraries += cc.find_library('unistring', has_headers: 'unistr.h')
