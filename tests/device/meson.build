# The tests of the hash table and of dedup.
