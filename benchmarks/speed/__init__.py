"""Benchmarks of each feature's speed through each interface, and of its cost on AWS."""

import os

# These must be set before numpy, onnxruntime or Tesseract is loaded.
os.environ.update(OMP_THREAD_LIMIT="1", OPENBLAS_NUM_THREADS="1", ORT_DISABLE_TELEMETRY="1")
