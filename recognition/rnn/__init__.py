"""The multiple-class random neural network: a solver, a simulator, and a memory for colour images."""

from recognition.rnn.adjoint import gradient
from recognition.rnn.equilibrium import stationary_probability, steady_state
from recognition.rnn.spiking import simulate

__all__ = ["gradient", "simulate", "stationary_probability", "steady_state"]
