sources += files(
  'csv.c',
  'header.c',
  'layout.c',
  'quotes.c',
  'row.c',
  'split.c',
)
