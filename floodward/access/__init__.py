"""Who may use the network: the inventory, enrolment and pinning."""
