"""Offline jobs: data generation, training and evaluation."""
