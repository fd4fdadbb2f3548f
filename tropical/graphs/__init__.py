"""A square matrix as a weighted graph: its closure, best paths and cycles."""
