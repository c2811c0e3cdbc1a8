"""What a run keeps on disk. Nothing here needs TensorFlow."""
