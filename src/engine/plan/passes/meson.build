sources += files(
  'check_ranks.c',
  'fuse_stages.c',
  'make_samplers.c',
  'place_caches.c',
  'place_device.c',
  'push_crops.c',
  'resolve_on_error.c',
)
