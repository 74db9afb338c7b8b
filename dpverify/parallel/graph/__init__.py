"""What a job does, as data: operations and collectives with their source lines. Nothing here imports torch."""
