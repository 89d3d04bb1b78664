"""Fitting classifiers: a head after the backbone, and a linear probe for the other stages."""
