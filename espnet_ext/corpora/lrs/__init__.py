"""What LRS2 and LRS3 share."""
