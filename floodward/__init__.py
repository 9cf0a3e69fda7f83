"""An SDN controller that stops floods from IoT devices at their own switch port."""

import os
import sys

if "SUDO_UID" in os.environ:
    sys.dont_write_bytecode = True  # or root would own files in the caller's checkout
