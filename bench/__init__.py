"""The benchmarks of Wings. `bench/run` runs them."""
