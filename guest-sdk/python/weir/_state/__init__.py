"""Typed handles to state, which itself is in the host.

The first read of a state in a call loads it for every slot, and later reads and writes work on that copy. Where the
host has left a cell out, as it does a large one, a plain call reads it.
"""
