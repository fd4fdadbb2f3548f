"""`pytest properties --hypothesis-profile=thorough` searches thirty times as long, and differently each time."""

from hypothesis import HealthCheck, settings

# First calls compile, so no example has a deadline.
settings.register_profile(
    "default", deadline=None, derandomize=True, suppress_health_check=[HealthCheck.too_slow], print_blob=True
)
settings.register_profile("thorough", settings.get_profile("default"), max_examples=3000, derandomize=False)
settings.load_profile("default")
