"""Data sets, training recipes and evaluation. The only importer of scikit-learn."""
