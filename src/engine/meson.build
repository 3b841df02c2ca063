sources += files(
  'bad_samples.c', 'barren.c', 'batch.c', 'chunk.c', 'claim.c', 'collate.c', 'deliver.c', 'holding.c', 'item.c',
  'plan.c', 'progress.c', 'region.c', 'report.c', 'schedule.c', 'sequence.c', 'state_check.c',
  'state_restore.c', 'state_save.c', 'supply.c', 'threads.c', 'tree.c', 'worker.c',
)
libraries += dependency('jansson')
