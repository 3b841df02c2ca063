# The tests of the shard format.
numbered = files('numbered.c')
programs += [
  ['shard_reader', files('test_reader.c') + numbered],
  ['shard_writer', files('test_writer.c') + numbered],
]
