"""What the stages share while a job runs."""
