"""The analysis of a trial: its traits, dates and sites, and the selection of genotypes."""
