"""The dashboard and the season report, which share plots, templates and scripts."""
