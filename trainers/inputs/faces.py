"""Moved to recogniser.py."""

from trainers.inputs.recogniser import Bytes, embed_grey, grey_faces

__all__ = ["Bytes", "embed_grey", "grey_faces"]
