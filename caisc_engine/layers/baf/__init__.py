"""The `baf` layer: allelic imbalance at germline SNPs."""
