sources += files(
  'bad_samples.c',
  'observe.c',
  'report.c',
  'stopwatch.c',
  'trace.c',
)
