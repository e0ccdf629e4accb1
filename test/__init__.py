"""A regular package, so that `test.*.helpers` is not looked up in the standard library."""
