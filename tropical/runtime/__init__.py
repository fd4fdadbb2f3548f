"""What all three packages run on: compiling, vectors, threads, random streams and argument checks."""
