"""The cases of bench/everything, with one module for each family."""
