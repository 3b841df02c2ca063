# The hash table.
