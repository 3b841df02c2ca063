sources += files(
  'cell.c', 'csv.c', 'csv_header.c', 'csv_layout.c', 'csv_row.c', 'json_value.c', 'jsonl.c',
  'lines.c', 'survey.c', 'text.c',
)
libraries += cc.find_library('csv', has_headers: 'csv.h')
libraries += cc.find_library('unistring', has_headers: 'unistr.h')
