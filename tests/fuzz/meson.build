# scripts/fuzz runs these. Any build compiles them, so that they cannot go stale.
foreach name, seed_sources : {'seek_index': seekable}
  target = static_library(name, name + '.c', dependencies: internal)
  executable(name + '_seeds', name + '_seeds.c', seed_sources, dependencies: support, build_by_default: false)
  executable(
    name,
    link_whole: target,
    link_args: '-fsanitize=fuzzer',
    dependencies: internal,
    build_by_default: false,
  )
endforeach
