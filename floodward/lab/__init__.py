"""A private Open vSwitch network with emulated devices, replay and a scorecard."""
