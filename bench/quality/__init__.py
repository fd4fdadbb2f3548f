"""Accuracy and other figures of merit. Every module here is found and run by `python -m bench --quality`."""
