"""Running a simulator: commands, templates, printouts, workers and the journal."""
