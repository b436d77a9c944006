"""The crop jobs of earlier experiments name this module, in the commands that repeat them alone."""

from espnet_ext.systems.shared.cropping import crop_job

__all__ = ["crop_job"]
