"""From evidence along the genome to segments, events and tumour calls, whatever was measured.

Arrays are (rows, positions). The solvers start no threads, so callers may share blocks of rows
among theirs.
"""
