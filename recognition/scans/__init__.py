"""Recognising real crops: any size, type and polarity."""

from recognition.scans.memory import learn, recall

__all__ = ["learn", "recall"]
