"""Experience from files: any table, by one path, to checked transitions."""

from pipeline.experience.log.source import Log

__all__ = ["Log"]
