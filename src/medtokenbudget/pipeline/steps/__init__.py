"""Steps: functions that fill one folder from their arguments, and read nothing else."""
