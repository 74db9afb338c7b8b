"""Runs a declaration's parts in forked processes, on given inputs."""
