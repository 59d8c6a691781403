"""Each formula written literally and slowly, to test the fast code against."""
