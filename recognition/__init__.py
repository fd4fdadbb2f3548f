"""Pattern recognition with associative memories, and the files, plots and command line around them."""

from recognition import eroded, hopfield, lattice, operators, plot, rnn, template, two_stage
from recognition.examples import photographs, render
from recognition.image_files import read_image
from recognition.scans import learn, recall
from recognition.storage import load, save
from recognition.trials import experiment

__all__ = [
    "eroded",
    "experiment",
    "hopfield",
    "lattice",
    "learn",
    "load",
    "operators",
    "photographs",
    "plot",
    "read_image",
    "recall",
    "render",
    "rnn",
    "save",
    "template",
    "two_stage",
]
