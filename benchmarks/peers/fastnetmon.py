"""FastNetMon watches the victim's port, and its script gives the switch a rule against whom it bans."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from benchmarks.processes import daemon
from benchmarks.testbed import OTHERS, SWITCH, Testbed
from floodward.lab import system

# Its arguments are the address, the direction, the rate and the action.
_SCRIPT = f"""#!/bin/sh
[ "$4" = ban ] && ovs-ofctl add-flow {SWITCH} "priority=1,ip,nw_src=$1,actions=drop"
cat >/dev/null
"""
_SETTINGS = {
    "disable_usage_report": "on",
    "logging_level": "info",
    "mirror_afpacket": "on",
    "interfaces": f"{SWITCH}-eth1",
    "monitor_local_ip_addresses": "off",
    "process_incoming_traffic": "off",
    "process_outgoing_traffic": "on",
    "enable_ban": "on",
    "ban_for_pps": "on",
    "threshold_pps": 500,  # 20,000 as shipped, which this flood would never reach
    "average_calculation_time": 5,  # as shipped, like the next two
    "speed_calculation_delay": 1,
    "ban_details_records_count": 20,
}


def is_installed() -> bool:
    return bool(shutil.which("fastnetmon"))


@contextmanager
def guarding(testbed: Testbed, folder: Path) -> Iterator[None]:
    testbed.unguard()
    system.run("mount", "-t", "tmpfs", "tmpfs", "/var/log")  # in the sandbox; its reports have a fixed folder
    script, networks, configuration = folder / "ban", folder / "networks", folder / "fastnetmon.conf"
    script.write_text(_SCRIPT)
    script.chmod(0o700)
    networks.write_text(f"{OTHERS}\n")
    settings = _SETTINGS | {
        "notify_script_path": script,
        "networks_list_path": networks,
        "cli_stats_file_path": folder / "ipv4.dat",
        "cli_stats_ipv6_file_path": folder / "ipv6.dat",
    }
    configuration.write_text("".join(f"{key} = {value}\n" for key, value in settings.items()))
    flags = f"--configuration_file={configuration}", "--log_to_console", "--disable_pid_logic"
    with daemon("fastnetmon", *flags, log=folder / "fastnetmon.log", ready="AF_PACKET will listen"):
        yield
