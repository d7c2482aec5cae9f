"""The questions service: suites and case files in, cases out."""
