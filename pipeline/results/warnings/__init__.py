"""What a reader should know before quoting a result."""
