# The tests of the shard format.
numbered = files('numbered.c')
programs += [
  ['shard_pack', files('test_pack.c') + image_files],
  ['shard_reader', files('test_reader.c') + numbered],
  ['shard_writer', files('test_writer.c') + numbered],
]
