"""Copy number from DNA reads in bins, by the model of Xu et al."""
