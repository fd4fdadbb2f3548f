"""Speed cases. Every module here is found and run by `python -m bench`."""
