# scripts/fuzz runs these. Any build compiles them, so that they cannot go stale.
shortcuts = ['-Wl,--wrap=crc32_iscsi']
foreach name : ['XXH3_64bits', 'XXH3_64bits_withSeed']
  shortcuts += ['-Wl,--wrap=' + name, '-Wl,--wrap=' + name + '_dispatch']
endforeach

foreach name, parts : {
  'seek_index': [['seek_index.c'], []],
  'files': [['files.c', 'shortcuts.c', '../support/folders.c'], shortcuts + '-Wl,--wrap=nanosleep'],
}
  executable(
    name,
    link_whole: static_library(name, parts[0], include_directories: '..', dependencies: internal),
    link_args: parts[1] + '-fsanitize=fuzzer',
    dependencies: internal,
    build_by_default: false,
  )
endforeach
executable('seek_index_seeds', 'seek_index_seeds.c', seekable, dependencies: support, build_by_default: false)
