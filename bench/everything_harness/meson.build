shared_module(
  'everything_loops', 'loops.c', 'bare_loops.c', 'callbacks.c',
  dependencies: [
    feedline,
    internal.partial_dependency(compile_args: true, includes: true),
    dependency('lmdb'),
    dependency('libxxhash'),
  ],
)
