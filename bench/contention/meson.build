# shared_writes.c takes the place of ThreadSanitizer's runtime, so it cannot be linked beside that.
if get_option('b_sanitize') == 'none'
  executable(
    'contention', 'main.c', 'lock_times.c', 'shared_writes.c',
    c_args: '-fno-sanitize=thread',
    link_args: ['-Wl,--wrap=pthread_mutex_lock,--wrap=pthread_mutex_unlock',
                '-Wl,--wrap=pthread_cond_wait,--wrap=pthread_cond_timedwait,--wrap=clock_gettime'],
    dependencies: internal,
  )
endif
