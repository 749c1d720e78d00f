"""The densities that score hosts."""
