"""From a log file to batches. Nothing here needs TensorFlow."""
