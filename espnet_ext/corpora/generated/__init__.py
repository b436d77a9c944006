"""Corpora that are made by code, and the faces, voices and sentences that they are made of."""
