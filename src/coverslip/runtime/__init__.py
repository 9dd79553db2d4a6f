"""Running work fast on this hardware. The one place that knows devices, precision, threads and processes."""

from coverslip.runtime.hardware import map_threads
from coverslip.runtime.network import Network, Runner, load_network

__all__ = ["Network", "Runner", "load_network", "map_threads"]
