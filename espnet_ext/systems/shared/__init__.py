"""The stages and settings that the tasks have in common."""
