subdir('format')
subdir('operators')
