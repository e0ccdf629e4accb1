"""Importers for FarmBot exports and plant tables."""
