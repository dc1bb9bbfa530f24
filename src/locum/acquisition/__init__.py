"""Acquisition rules, which say where the next runs should go."""
