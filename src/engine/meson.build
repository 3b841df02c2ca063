subdir('plan')
subdir('run')
subdir('state')
subdir('stats')
