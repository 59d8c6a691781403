"""Piecewise-constant fits of counts. Nothing here knows what was counted.

`segments.segment` is the usual entry; `poisson_tv.solve` is the bare optimiser. Arrays are
(rows, positions). Nothing here starts threads, so callers may share blocks of rows among theirs.
"""
