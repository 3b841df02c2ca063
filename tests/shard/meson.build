# The tests of the shard format.
