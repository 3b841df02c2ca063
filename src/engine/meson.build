sources += files(
  'bad_samples.c', 'barren.c', 'batch.c', 'branches.c', 'chunk.c', 'claim.c', 'collate.c',
  'content.c', 'deliver.c', 'held.c', 'holding.c', 'hooks.c', 'item.c', 'observe.c', 'plan.c',
  'progress.c', 'region.c', 'remainders.c', 'report.c', 'schedule.c', 'scratch.c', 'sequence.c',
  'state_check.c', 'state_data.c', 'state_restore.c', 'state_save.c', 'stopwatch.c', 'supply.c',
  'threads.c', 'trace.c', 'tree.c', 'worker.c',
)
