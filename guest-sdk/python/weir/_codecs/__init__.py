"""Between an operator's values and the bytes of `wit/README.md`.

On its way a value is *plain*: a bool, int, float, str or bytes, or for a row a tuple of those and None. A plain value
has been checked, so encoding it can wait for the end of the batch and cannot fail. It is immutable and says just what
its bytes say, so a read from the cache cannot differ from a read from the host.
"""
