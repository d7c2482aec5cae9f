"""Reads the published FFT data (cuishiyao96/FFT). None of its rows is kept here."""
