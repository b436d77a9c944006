"""From a recording of any length to timed words."""
