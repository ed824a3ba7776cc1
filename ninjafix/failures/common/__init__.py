"""What the files for failures share, and what reads them all."""
