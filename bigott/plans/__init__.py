"""Couplings that can push, sample and factor themselves."""
