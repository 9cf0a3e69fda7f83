# Sourced by the scripts, from the top of the checkout.

# Under sudo, hand what root has made in the caller's checkout to the caller.
give_to_caller() {
    if [ $EUID = 0 ] && [ "${SUDO_UID:-0}" != 0 ] && [ "$(stat -c %u .)" = "$SUDO_UID" ]; then
        find . -xdev -user root -exec chown -h "$SUDO_UID:$SUDO_GID" {} +
    fi
}
