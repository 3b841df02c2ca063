sources += files(
  'bad_samples.c', 'batch.c', 'chunk.c', 'collate.c', 'deliver.c', 'item.c', 'pass.c', 'plan.c',
  'report.c', 'schedule.c', 'threads.c', 'tree.c', 'worker.c',
)
