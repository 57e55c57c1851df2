"""The default backend, which decodes with the `nn.Module` itself."""

from attnviz.models.interface import Network


class Backend:
    def __init__(self, network: Network) -> None:
        self.resident_network = network  # always in memory; for its shape and capabilities

    @property
    def network(self) -> Network:
        """The intact module."""
        return self.resident_network

    def select_network(self) -> Network:
        """The network to decode with."""
        return self.resident_network
