wraps = []
foreach line : import('fs').read('inject.c').split('\n')
  if line.startswith('WRAP')
    wraps += '-Wl,--wrap=' + line.split('(')[1].split(',')[0]
  endif
endforeach
executable(
  'sweep', 'inject.c', 'sweep.c',
  '../support/folders.c', '../support/leaks.c', '../support/transcript.c',
  include_directories: '..',
  link_args: wraps,
  dependencies: internal,
)
