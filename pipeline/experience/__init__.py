"""Sources of experience: stage one."""
