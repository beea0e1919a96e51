"""All numba code: plain functions over arrays. The classes that own those arrays live above."""
