# A user's project, with Feedline in subprojects/ and a copy of examples/loop.c.
project('user', 'c')
subproject('feedline')
executable('loop', 'loop.c', dependencies: dependency('feedline'))
