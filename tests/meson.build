# The tests in Python, which drive the command line, are run by scripts/test.
test_dependencies = [internal, dependency('check'), dependency('libxxhash')]
test_dependencies += [dependency('libarchive'), dependency('libwebp')] # to write test files
sanitized = '-DSANITIZED=@0@'.format((get_option('b_sanitize') != 'none').to_int())
support = declare_dependency(
  link_whole: static_library(
    'support',
    'support/arrow.c', 'support/device.c', 'support/files.c', 'support/folders.c',
    'support/generate.c', 'support/grow.c', 'support/history.c', 'support/leaks.c',
    'support/operators.c', 'support/run.c', 'support/sources.c', 'support/storm.c',
    'support/suite.c', 'support/transcript.c',
    c_args: [sanitized, '-DSOURCE_ROOT="@0@"'.format(meson.project_source_root())],
    dependencies: test_dependencies,
  ),
  compile_args: sanitized,
  include_directories: include_directories('.'),
  dependencies: test_dependencies,
)

# Each entry is a program's name, its sources, and perhaps arguments and libraries for the linker.
programs = [
  ['device_images', ['device/test_images.c', 'device/posing.c'],
   '-Wl,--wrap=clCreateBuffer,--wrap=clGetDeviceInfo'],
  ['ops_arrow', ['ops/test_arrow.c', 'device/posing.c'], '-Wl,--wrap=clGetDeviceInfo'],
  ['autotune_policy', ['autotune/test_policy.c', 'autotune/simulator.c']],
  ['engine_allocation', 'engine/test_allocation.c',
   '-Wl,--wrap=malloc,--wrap=calloc,--wrap=aligned_alloc'],
  ['engine_locking', 'engine/test_locking.c',
   ['-Wl,--wrap=pthread_mutex_lock,--wrap=pthread_mutex_trylock,--wrap=pthread_mutex_unlock',
    '-Wl,--wrap=pthread_mutex_timedlock,--wrap=fdl_buffer_new,--wrap=fdl_buffer_release']],
  ['engine_many_cores', 'engine/test_many_cores.c',
   '-Wl,--wrap=fdl_cpu_share,--wrap=fdl_thread_create,--wrap=pthread_mutex_lock'],
  ['device_render', ['device/test_render.c', 'device/posing.c'],
   ['-Wl,--wrap=clEnqueueWriteBuffer,--wrap=clEnqueueReadBuffer,--wrap=clEnqueueNDRangeKernel',
    '-Wl,--wrap=clWaitForEvents,--wrap=clFinish,--wrap=clFlush,--wrap=clGetDeviceInfo']],
  ['device_stage', ['device/test_stage.c', 'device/posing.c'],
   ['-Wl,--wrap=fdl_render_submit,--wrap=fdl_render_wait,--wrap=fdl_render_complete',
    '-Wl,--wrap=fdl_thread_create,--wrap=clEnqueueWriteBuffer',
    '-Wl,--wrap=fdl_rendered_wait,--wrap=clGetDeviceInfo']],
]
foreach folder, names : {
  'core': ['arena', 'convert', 'cpu', 'half', 'launcher', 'library', 'name_index', 'number', 'pool'],
  'device': ['duplicates', 'kernels'],
  'io': ['disk_map', 's3'],
  'shard': ['chains', 'operators', 'permutation', 'sort', 'subset'],
  'formats': ['tables'],
  'ops': ['arrow_types', 'cache', 'tree'],
  'engine': ['bad_samples', 'columns', 'empty_shares', 'hooks', 'memory', 'plan', 'planner', 'process',
             'expanders',
             'random_pipelines', 'random_trees', 'resume', 'same_bytes', 'schedule', 'state_data'],
  'autotune': ['modifier', 'sharing'],
  'api': ['builder', 'callbacks', 'open_classes', 'own_batcher', 'own_join'],
}
  foreach name : names
    programs += [[folder + '_' + name, folder / 'test_' + name + '.c']]
  endforeach
endforeach
subdir('image')
subdir('shard')
subdir('device')
subdir('cuda')
subdir('faults')
subdir('fuzz')
programs += [['api_pack', files('api/test_pack.c') + image_files]]

# All builds share their compiled kernels, and leave the user's cache folder alone.
cache = meson.project_source_root() / 'build' / 'cache'

# These start no threads, so ThreadSanitizer would only slow them.
serial = ['autotune_policy', 'autotune_sharing', 'core_arena', 'core_half', 'core_launcher',
          'core_number', 'shard_permutation', 'shard_sort', 'shard_subset']

foreach program : programs
  if get_option('b_sanitize') == 'thread' and (program[0] in serial or program[0].startswith('image_'))
    continue
  endif
  test(
    program[0],
    executable('test_' + program[0], program[1], link_args: program.get(2, []),
               link_with: program.get(3, []), dependencies: support),
    env: {'XDG_CACHE_HOME': cache, 'POCL_CACHE_DIR': cache},
    protocol: 'tap',
    timeout: 900,
  )
endforeach

static_library('surroundings', 'manual/surroundings.c', dependencies: internal.partial_dependency(compile_args: true, includes: true))
