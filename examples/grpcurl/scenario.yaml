# A simulated cloud with no work of its own.
boot_time: 1s
