"""An SDN controller that stops floods from IoT devices at their own switch port."""
