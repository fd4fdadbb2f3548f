"""`python -m recognition` is the command `recognition`."""

from recognition.cli import app

if __name__ == "__main__":
    app(prog_name="recognition")
